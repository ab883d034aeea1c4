package zmtp

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestEncodingsMatchTheRFC(t *testing.T) {
	for name, c := range map[string]struct {
		got  []byte
		want string
	}{
		"multipart":                {AppendMessage(nil, [][]byte{nil, []byte("hi")}), "\x01\x00\x00\x02hi"},
		"255 bytes":                {AppendHeader(nil, 0, 255), "\x00\xff"},
		"256 bytes":                {AppendHeader(nil, More, 256), "\x03\x00\x00\x00\x00\x00\x00\x01\x00"},
		"subscribe 3.0":            {AppendSubscription(nil, "A", true, true), "\x00\x02\x01A"},
		"cancel 3.0":               {AppendSubscription(nil, "A", false, true), "\x00\x02\x00A"},
		"subscribe 3.1":            {AppendSubscription(nil, "A", true, false), "\x04\x0b\x09SUBSCRIBEA"},
		"cancel 3.1":               {AppendSubscription(nil, "A", false, false), "\x04\x08\x06CANCELA"},
		"ping":                     {AppendPing(nil, 250*time.Millisecond), "\x04\x07\x04PING\x00\x03"},
		"ping too long for libzmq": {AppendPing(nil, 66*time.Second), "\x04\x07\x04PING\x00\x00"},
		"anonymous dealer": {
			AppendCommand(nil, Ready, Metadata{SocketType: "DEALER"}.Append(nil)),
			"\x04\x29\x05READY\x0bSocket-Type\x00\x00\x00\x06DEALER\x08Identity\x00\x00\x00\x00",
		},
	} {
		assert.Equal(t, c.want, string(c.got), name)
	}
}

func TestMessagesSurviveARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		frames := rapid.SliceOfN(rapid.Map(rapid.IntRange(0, 600), func(n int) []byte {
			return bytes.Repeat([]byte{byte(n)}, n)
		}), 1, 5).Draw(t, "frames")
		wire := AppendMessage(nil, frames)
		got, n := NextMessage(nil, append(wire, 0, 0))
		assert.Equal(t, frames, got)
		assert.Len(t, wire, n)
		assert.Equal(t, n, MessageSize(wire))
	})
}

func TestGreetingIsRefusedAtTheFirstWrongByte(t *testing.T) {
	for input, want := range map[string]string{
		"G": "not a ZMTP 3 greeting",
		"\xff\x00\x00\x00\x00\x00\x00\x00\x01\x00":     "ZMTP 1.0",
		"\xff\x00\x00\x00\x00\x00\x00\x00\x01\x7f\x01": "ZMTP 2.0",
	} {
		_, _, err := ParseGreeting([]byte(input[:len(input)-1]))
		require.NoError(t, err)
		_, _, err = ParseGreeting([]byte(input))
		assert.ErrorContains(t, err, want)
	}
}

func TestOnlyVersion30IsLegacy(t *testing.T) {
	for version, legacy := range map[[2]byte]bool{{3, 0}: true, {3, 1}: false, {4, 0}: false} {
		b := Greeting{Mechanism: "NULL"}.Append(nil)
		copy(b[majorAt:], version[:])
		g, whole, err := ParseGreeting(b)
		require.NoError(t, err)
		assert.True(t, whole)
		assert.Equal(t, Greeting{Mechanism: "NULL", Legacy: legacy}, g)
	}
}

func TestMetadataNamesIgnoreCaseAndUnknownOnesAreSkipped(t *testing.T) {
	b := appendProperty(appendProperty(appendProperty(nil, "X-App", "1"), "SOCKET-TYPE", "REQ"), "identity", "\x00a")
	m, err := ParseMetadata(b)
	require.NoError(t, err)
	assert.Equal(t, Metadata{SocketType: "REQ", Identity: "\x00a"}, m)

	_, err = ParseMetadata(b[:len(b)-1])
	assert.ErrorContains(t, err, "cut short")
}

func FuzzGreeting(f *testing.F) {
	f.Add(Greeting{Mechanism: "CURVE", Server: true}.Append(nil))
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Fuzz(func(t *testing.T, b []byte) {
		g, whole, err := ParseGreeting(b)
		if err != nil {
			_, _, err = ParseGreeting(append(b, make([]byte, GreetingSize)...))
			require.Error(t, err, "more bytes cannot mend a greeting")
		} else if whole {
			again, _, err := ParseGreeting(g.Append(nil))
			require.NoError(t, err)
			require.Equal(t, g, again)
		}
	})
}

func FuzzCommand(f *testing.F) {
	f.Add(AppendCommand(nil, Ready, Metadata{SocketType: "DEALER", Identity: "a"}.Append(nil))[2:])
	f.Add(AppendPing(nil, time.Second)[2:])
	f.Add([]byte("\x05ERROR\x03400"))
	f.Fuzz(func(t *testing.T, body []byte) {
		name, data, err := ParseCommand(body)
		if err != nil {
			return
		}
		_, again, _ := NextFrame(AppendCommand(nil, string(name), data))
		require.Equal(t, body, again)
		require.LessOrEqual(t, len(ParseError(data)), len(data))
		if _, context, err := ParsePing(data); err == nil {
			require.LessOrEqual(t, len(context), maxPingContext)
		}
		if m, err := ParseMetadata(data); err == nil {
			back, err := ParseMetadata(m.Append(nil))
			require.NoError(t, err)
			require.Equal(t, m.SocketType, back.SocketType)
		}
	})
}

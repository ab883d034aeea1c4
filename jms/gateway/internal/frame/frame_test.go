package frame

import (
	"bufio"
	"bytes"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func reader(v Version, text string) *Reader {
	return &Reader{In: bufio.NewReaderSize(iotest.OneByteReader(strings.NewReader(text)), 16), Version: v, MaxSize: 1 << 20}
}

func TestEachVersionReadsItsOwnHeaders(t *testing.T) {
	for v, want := range map[Version]string{V10: `a\c\\:b`, V11: ` a:\:b `, V12: ` a:\:b `} {
		r := reader(v, "\n\r\nSEND\r\nk: a\\c\\\\:b \r\nk:second\n\r\nbody\x00\n")
		f, err := r.Read()
		require.NoError(t, err)
		assert.Equal(t, []string{"SEND", want, "body"}, []string{f.Command, f.Get("k"), string(f.Body)}, v)
		_, err = r.Read()
		assert.Equal(t, io.EOF, err)
	}
}

func TestABadFrameIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		"POST / HTTP/1.1\r\n":                        "no command",
		"send\n\n\x00":                               "in capitals",
		"SEND\nbody\x00\n":                           "a blank line",
		"SEND\nk:\\t\n\n\x00":                        "no escape",
		"SEND\nk:\\\n\n\x00":                         "no escape",
		"SEND\ncontent-length:-1\n\n\x00":            "number of bytes",
		"SEND\ncontent-length:1\n\né\x00":            "not characters",
		"SEND\ncontent-length:9999999999\n\n":        "over the limit",
		"SEND\n\n" + strings.Repeat("x", 1<<20+16):   "over the limit",
		"SEND\nk:" + strings.Repeat("x", MaxHead+16): "over the limit",
		"SEND\n" + strings.Repeat("k:v\n", 1001):     "more than 1000 headers",
	} {
		_, err := reader(V12, text).Read()
		assert.ErrorIs(t, err, ErrMalformed)
		assert.ErrorContains(t, err, want)
	}
}

func TestAClaimedLengthReservesLittle(t *testing.T) {
	r := reader(V12, "SEND\ncontent-length:200000000\n\nx")
	r.MaxSize = 256 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := r.Read()
	runtime.ReadMemStats(&after)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
}

func TestNoTextBreaksOutOfAHeader(t *testing.T) {
	text := rapid.StringOf(rapid.RuneFrom([]rune("a:\\cnr\r\n\x00é")))
	rapid.Check(t, func(t *rapid.T) {
		v, name, value := rapid.SampledFrom([]Version{V10, V11, V12}).Draw(t, "version"), text.Draw(t, "name"), text.Draw(t, "value")
		f := New("MESSAGE", name, value)
		data, err := f.Encode(v)
		if err != nil {
			assert.True(t, v != V12 || name == "" || strings.ContainsRune(name+value, 0))
			return
		}
		got, err := reader(v, string(data)).Read()
		require.NoError(t, err)
		assert.Equal(t, f.Headers, got.Headers)
	})
}

func TestHeartbeatsFollowTheSlowerSide(t *testing.T) {
	for header, want := range map[string][2]time.Duration{
		"": {}, "0,0": {}, "10, 0": {0, 3 * time.Second}, "5000,4000": {2 * time.Second, 15 * time.Second},
	} {
		send, wait, err := Heartbeats(header, time.Second)
		require.NoError(t, err)
		assert.Equal(t, want, [2]time.Duration{send, wait}, header)
	}
	_, _, err := Heartbeats("5000", time.Second)
	assert.ErrorContains(t, err, "two numbers")
}

func FuzzRead(f *testing.F) {
	f.Add([]byte("CONNECT\naccept-version:1.2\n\n\x00\nSEND\r\na\\c:\\n\ncontent-length:1\n\n\x00\x00"), uint8(2))
	f.Fuzz(func(t *testing.T, data []byte, version uint8) {
		v := []Version{V10, V11, V12}[version%3]
		r := &Reader{In: bufio.NewReaderSize(bytes.NewReader(data), 16), Version: v, MaxSize: 512, Lenient: version > 127}
		for {
			f, err := r.Read()
			if err != nil {
				return
			}
			require.Less(t, len(f.Body), r.MaxSize)
			// Only a server's and a logged-in client's frames have one form of escapes.
			if again, err := f.Encode(v); err == nil && !strings.HasPrefix(f.Command, "CONNECT") && f.Command != "STOMP" {
				got, err := reader(v, string(again)).Read()
				require.NoError(t, err)
				require.Equal(t, f.Headers, got.Headers)
				require.Equal(t, string(f.Body), string(got.Body))
			}
		}
	})
}

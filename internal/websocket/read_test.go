package websocket

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// readAll returns the whole messages that c reads, and the error that follows them.
func readAll(c *Conn) (messages []string, _ error) {
	for {
		if _, _, err := c.Next(); err != nil {
			return messages, err
		}
		message, err := io.ReadAll(c)
		if err != nil {
			return messages, err
		}
		messages = append(messages, string(message))
	}
}

func TestTheStandardsExamplesAreRead(t *testing.T) {
	long := strings.Repeat("x", 1<<16)
	for _, example := range []struct {
		input, want string
		client      bool
		kind        Kind
		size        int64
	}{
		{"\x81\x05Hello", "Hello", true, Text, 5},
		{"\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58", "Hello", false, Text, 5},
		{"\x01\x03Hel\x8a\x00\x80\x02lo", "Hello", true, Text, Fragmented},
		{"\x82\x7e\x01\x00" + long[:256], long[:256], true, Binary, 256},
		{"\x82\x7f\x00\x00\x00\x00\x00\x01\x00\x00" + long, long, true, Binary, 1 << 16},
	} {
		c := newConn(bufio.NewReader(iotest.OneByteReader(strings.NewReader(example.input))), io.Discard, "", example.client)
		kind, size, err := c.Next()
		require.NoError(t, err)
		assert.Equal(t, []any{example.kind, example.size}, []any{kind, size})
		got, err := io.ReadAll(c)
		require.NoError(t, err)
		assert.Equal(t, example.want, string(got))
		_, _, err = c.Next()
		assert.Equal(t, io.EOF, err)
	}
}

// violations are frames that no server may send, and what the error says of each.
var violations = map[string]string{
	"\xc2\x00":                     "reserved bit",
	"\x83\x00":                     "unknown opcode 3",
	"\x8b\x00":                     "unknown opcode 11",
	"\x82\x80key!":                 "is masked",
	"\x80\x00":                     "continues no message",
	"\x02\x00\x82\x00":             "within another",
	"\x09\x00":                     "control frame",
	"\x89\x7e\x00\x7e":             "control frame",
	"\x88\x01\x03":                 "malformed status",
	"\x88\x02\x03\xed":             "malformed status",
	"\x88\x03\x03\xe8\xff":         "not UTF-8",
	"\x82\x7f\x80\x00\x00\x00abcd": "63 bits",
}

func TestAViolationIsNamedAndClosesWith1002(t *testing.T) {
	for input, want := range violations {
		var out bytes.Buffer
		c := newConn(bufio.NewReader(strings.NewReader(input)), &out, "", true)
		messages, err := readAll(c)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, messages)
		assert.True(t, c.OwesClose())
		require.NoError(t, c.CloseWrite())
		_, err = readAll(newConn(bufio.NewReader(&out), io.Discard, "", false))
		assert.ErrorContains(t, err, "status 1002")
	}
}

func TestInputThatIsCutShortIsNoMessage(t *testing.T) {
	const message = "\x02\x7e\x00\x02ab" + "\x8a\x01p" + "\x80\x01c"
	for i := 1; i < len(message); i++ {
		messages, err := readAll(newConn(bufio.NewReader(strings.NewReader(message[:i])), io.Discard, "", true))
		assert.Equal(t, io.ErrUnexpectedEOF, err, i)
		assert.Empty(t, messages)
	}
	_, err := readAll(newConn(bufio.NewReader(strings.NewReader("\x02\x01a\x88\x00")), io.Discard, "", true))
	assert.Equal(t, io.ErrUnexpectedEOF, err, "by a close frame")
}

// FuzzFrames checks that what is read does not depend on how the input arrives.
func FuzzFrames(f *testing.F) {
	for input := range violations {
		f.Add([]byte(input), true)
	}
	f.Add([]byte("\x01\x03Hel\x89\x01p\x80\x02lo\x88\x02\x03\xe8"), true)
	f.Add([]byte("\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"), false)
	f.Fuzz(func(t *testing.T, input []byte, client bool) {
		whole, wholeErr := readAll(newConn(bufio.NewReader(bytes.NewReader(input)), io.Discard, "", client))
		slow, slowErr := readAll(newConn(bufio.NewReaderSize(iotest.OneByteReader(bytes.NewReader(input)), 16), io.Discard, "", client))
		require.Equal(t, whole, slow)
		require.Equal(t, wholeErr, slowErr)
		require.LessOrEqual(t, len(strings.Join(whole, "")), len(input))
	})
}

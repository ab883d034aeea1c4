package protocol

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func readerOf(data []byte, buffer int) *Reader {
	return &Reader{In: bufio.NewReaderSize(iotest.HalfReader(bytes.NewReader(data)), buffer), MaxSize: FrameMinSize}
}

func requireCode(t require.TestingT, err error, codes ...Code) {
	var refusal *Error
	require.ErrorAs(t, err, &refusal)
	require.Contains(t, codes, refusal.Code)
}

func TestContentComesBackWholeInFramesThatFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const part = FrameMinSize - FrameOverhead
		body := bytes.Repeat([]byte{frameEnd}, max(0, rapid.IntRange(0, 3).Draw(t, "frames")*part+rapid.IntRange(-1, 1).Draw(t, "beyond")))
		channel := rapid.Uint16().Draw(t, "channel")
		r := readerOf(AppendContent(nil, channel, []byte{0, 0}, body, FrameMinSize), rapid.SampledFrom([]int{16, FrameMinSize - 1, FrameMinSize}).Draw(t, "buffer"))
		f, err := r.Next()
		require.NoError(t, err)
		size, properties, err := ParseContentHeader(f.Payload)
		require.NoError(t, err)
		require.Equal(t, []any{uint8(FrameHeader), channel, uint64(len(body)), []byte{0, 0}}, []any{f.Type, f.Channel, size, properties})
		got := []byte{}
		for f, err = r.Next(); err == nil; f, err = r.Next() {
			require.Equal(t, Frame{FrameBody, channel, body[len(got):min(len(body), len(got)+part)]}, f)
			got = append(got, f.Payload...)
		}
		require.Equal(t, io.EOF, err)
		require.Equal(t, body, got)
		require.Nil(t, r.large, "an idle reader keeps no large buffer")
	})
}

func TestABadFrameIsRefusedBeforeItsPayloadIsRead(t *testing.T) {
	for want, data := range map[string][]byte{
		"frame_too_large":          appendStart(nil, FrameBody, 1, FrameMinSize+1),
		"has 4294967303 bytes":     {FrameBody, 0, 1, 0xFF, 0xFF, 0xFF, 0xFF},
		"unknown frame type 65":    []byte(Header),
		"invalid_frame_end_marker": append(appendStart(nil, FrameHeartbeat, 0, 0), 0),
	} {
		_, err := readerOf(data, 16).Next()
		requireCode(t, err, FrameError)
		assert.ErrorContains(t, err, want)
	}
}

func TestAStreamThatEndsInsideAFrameSaysSo(t *testing.T) {
	whole := AppendMethod(nil, 1, &BasicPublish{RoutingKey: "longer than the buffer"})
	for size := 1; size < len(whole); size++ {
		for _, buffer := range []int{16, 4096} {
			_, err := readerOf(whole[:size], buffer).Next()
			require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		}
	}
}

func TestAnErrorsTextFitsAShortStringAndALog(t *testing.T) {
	assert.EqualError(t, NotFound.Errorf("no queue '%s'", "a\x1b\xff\n"), "NOT_FOUND - no queue 'a\ufffd\ufffd\ufffd'")
	text := NotFound.Errorf("%s", strings.Repeat("é", 200)).Text
	assert.Len(t, text, 254)
	assert.True(t, utf8.ValidString(text))
	assert.Equal(t, []bool{false, true, true}, []bool{NotFound.ClosesConnection(), NotAllowed.ClosesConnection(), ConnectionForced.ClosesConnection()})
}

func FuzzFrames(f *testing.F) {
	f.Add(AppendContent(AppendHeartbeat(AppendMethod(nil, 1, &BasicPublish{})), 1, []byte{0, 0}, make([]byte, 40), 32))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, again := readerOf(data, 32), []byte{}
		frame, err := r.Next()
		for ; err == nil; frame, err = r.Next() {
			again = append(append(appendStart(again, frame.Type, frame.Channel, len(frame.Payload)), frame.Payload...), frameEnd)
		}
		require.True(t, bytes.HasPrefix(data, again))
		require.Equal(t, len(again) == len(data), err == io.EOF) //nolint:errorlint // as for any reader
	})
}

func FuzzContentHeader(f *testing.F) {
	full := Properties{Flags: 0xFFFC, ContentType: "text/plain", Headers: TableValue(Table{{"a", Array(Int(1))}}), Timestamp: 1}
	frame := AppendContent(nil, 1, full.Append(nil), nil, 0)
	f.Add(frame[frameStart : len(frame)-1])
	f.Fuzz(func(t *testing.T, payload []byte) {
		var p Properties
		_, properties, err := ParseContentHeader(payload)
		if err == nil {
			err = p.Parse(string(properties))
		}
		if err != nil {
			requireCode(t, err, FrameError, UnexpectedFrame)
			return
		}
		require.Equal(t, append([]byte{properties[0], properties[1] &^ 3}, properties[2:]...), p.Append(nil))
	})
}

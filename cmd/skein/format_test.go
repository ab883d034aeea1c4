package main

import (
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/envelopejson"
)

func TestEachLineIsOneMessage(t *testing.T) {
	long := strings.Repeat("x", 3*ioBufferSize-1) // its CR ends one read, and its LF starts the next
	for text, want := range map[string][]string{
		"":                     nil,
		"a\n\nb":               {"a", "", "b"},
		"\ufeffa\r\n\r\nb\r\n": {"a", "", "b"},
		"\xff\ta\rb\\n \n":     {"\xff\ta\rb\\n "},
		long + "\r\nb":         {long, "b"},
	} {
		var got []string
		in := newInput(t.Context(), strings.NewReader(text), formatText, len(long))
		frames, err := in.next()
		for ; err == nil; frames, err = in.next() {
			got = append(got, string(frames[0]))
		}
		assert.ErrorIs(t, err, io.EOF)
		assert.Equal(t, want, got)
	}
}

func TestTextIsEscapedOnlyForATerminal(t *testing.T) {
	frames := [][]byte{[]byte("é\x1b[2J\r\n"), []byte("\xff\u009b\u202e\\")}
	assert.Equal(t, "é\x1b[2J\r\\n\t\xff\u009b\u202e\\", string(appendText(nil, frames, false)))
	assert.Equal(t, `é\x1b[2J\r\n`+"\t"+`\xff\xc2\x9b\xe2\x80\xae\`, string(appendText(nil, frames, true)))
}

func TestAnyMessageSurvivesTheExactFormats(t *testing.T) {
	frame := rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) }))
	rapid.Check(t, func(t *rapid.T) {
		frames := rapid.SliceOfN(frame, 1, 4).Draw(t, "frames")
		for f, line := range map[format][]byte{formatFrames: appendFrames(nil, frames), formatEnvelope: envelopejson.AppendPlainLine(nil, frames)} {
			assert.NotRegexp(t, `[^\t\PC]`, string(line))
			got, err := f.parse(line)
			require.NoError(t, err)
			assert.Equal(t, frames, got)
		}
	})
}

func TestEnvelopesSurviveJSONByteForByte(t *testing.T) {
	object, err := codec.Object([]any{
		time.Unix(1, 5), map[int]string{1: "a"}, map[string]int{"$bytes": 1}, uint64(math.MaxUint64),
		codec.Extension{Type: 3}, []byte{}, nil, math.Inf(-1), math.NaN(), 1e21, -200,
	})
	require.NoError(t, err)
	text := codec.Text("\"é\"\n\u009b\U000e0001")
	text.Destination, text.Timestamp = "queue:a", time.UnixMilli(1<<40)
	text.SetProperty("whole", codec.FloatValue(2))
	text.SetProperty("raw", codec.BytesValue([]byte{0xff}))
	for _, m := range []*codec.Message{{}, text, object, codec.Bytes(nil), codec.Map(nil), codec.Stream(codec.BoolValue(true))} {
		data, err := codec.Marshal(m)
		require.NoError(t, err)
		frames := [][]byte{[]byte("topic"), {0, 0xff}, data}
		line, err := envelopejson.AppendLine(nil, frames)
		require.NoError(t, err)
		got, err := envelopejson.ParseLine(line)
		require.NoError(t, err, "%s", line)
		assert.Equal(t, frames, got, "%s", line)
	}
}

func TestABadLineIsExplained(t *testing.T) {
	for line, want := range map[string]string{
		`hello`:                               "one JSON object",
		`{} {}`:                               "one JSON object",
		`[1]`:                                 "not a JSON object",
		`{"bdy":1}`:                           `unknown key "bdy"`,
		`{"body":1,"body":2}`:                 "repeated",
		`{"body":99999999999999999999}`:       "does not fit",
		`{"body":{"$bytes":"!"}}`:             "base64",
		`{"body":{"$ext":[300,""]}}`:          "-128 to 127",
		`{"body":{"$map":[[1]]}}`:             "[[key,value]",
		`{"frames":[1]}`:                      "frames:",
		`{"header":{"priority":12}}`:          "header.priority",
		`{"kind":"text","body":1}`:            "body",
		"{\"body\":\"\xff\"}":                 "not UTF-8",
		`{"body":` + strings.Repeat("[", 1e5): "depth",
	} {
		_, err := envelopejson.ParseLine([]byte(line))
		assert.ErrorContains(t, err, want)
	}
	for _, line := range []string{`\`, `\q`, `\x1`, `\xzz`} {
		_, err := parseFrames([]byte("a\t" + line))
		assert.ErrorContains(t, err, "frame 2: bad escape")
	}
}

func FuzzLine(f *testing.F) {
	f.Add([]byte("a\t\\xff\\n"))
	f.Add([]byte(`{"frames":["t"],"header":{"x":[1.5]},"kind":"object","body":{"$map":[[1,{"$ext":[1,"AA=="]}]]}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		if frames, err := parseFrames(line); err == nil {
			again, err := parseFrames(appendFrames(nil, frames))
			require.NoError(t, err)
			assert.Equal(t, frames, again)
		}
		if frames, err := envelopejson.ParseLine(line); err == nil {
			if printed, err := envelopejson.AppendLine(nil, frames); err == nil {
				again, err := envelopejson.ParseLine(printed)
				require.NoError(t, err)
				reprinted, err := envelopejson.AppendLine(nil, again)
				require.NoError(t, err)
				assert.Equal(t, string(printed), string(reprinted))
			}
		}
	})
}

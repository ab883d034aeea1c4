package codec_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/skeinmq/skein/codec"
)

// str encodes a string of up to 31 bytes.
func str(s string) string { return string([]byte{0xa0 + byte(len(s))}) + s }

func len32(code byte, n int) string {
	return string(binary.BigEndian.AppendUint32([]byte{code}, uint32(n)))
}

func envelope(header, properties, kind, body string) []byte {
	return []byte("\x95\x01" + header + properties + str(kind) + body)
}

func withHeader(key, value string) []byte {
	return envelope("\x81"+str(key)+value, "\x80", "none", "\xc0")
}
func withProperties(properties string) []byte { return envelope("\x80", properties, "none", "\xc0") }
func withBody(kind, body string) []byte       { return envelope("\x80", "\x80", kind, body) }

func nested(levels int) string { return strings.Repeat("\x91", levels) + "\x01" }

var invalidEnvelopes = []struct {
	says string
	data []byte
}{
	{"middle of a value", nil},
	{"middle of a value", []byte("\xdd\xff\xff\xff\xff")},
	{"middle of a value", withBody("object", "\xdd\xff\xff\xff\xff")},
	{"middle of a value", withBody("object", "\xc9\xff\xff\xff\xff\x01")},
	{"middle of a value", withBody("text", "\xdb\xff\xff\xff\xff")},
	{"middle of a value", withProperties("\xdf\xff\xff\xff\xff")},
	{"expected [1, header", []byte("hello")},
	{"found 4 elements", []byte("\x94\x01\x80\x80\xa4none")},
	{"not msgpack", withBody("object", "\xc1")},
	{"1 trailing bytes", withBody("none", "\xc0\x00")},
	{`unknown kind "Text"`, withBody("Text", "\xa0")},
	{"expected nil", withBody("none", "\x01")},
	{"expected string", withBody("text", "\xc4\x00")},
	{"expected bytes", withBody("bytes", "\xa0")},
	{"expected map", withBody("map", "\x91\x01")},
	{"expected array", withBody("stream", "\x80")},
	{"header.id: invalid envelope: found int 1, expected string", withHeader("id", "\x01")},
	{"found nil, expected int", withHeader("timestamp", "\xc0")},
	{"10 is not from 0 to 9", withHeader("priority", "\x0a")},
	{"-1 is not from 0", withHeader("timeout", "\xff")},
	{"found float 0.5", withHeader("priority", "\xca\x3f\x00\x00\x00")},
	{"not nil", withProperties("\x81\xa1a\xc0")},
	{"not array", withProperties("\x81\xa1a\x90")},
	{"not uint", withProperties("\x81\xa1a\xcf\x80\x00\x00\x00\x00\x00\x00\x00")},
	{"not extension", withProperties("\x81\xa1a\xd4\x01\x01")},
	{"only an object body", withHeader("new", "\xd4\x01\x01")},
	{"only an object body", withBody("stream", "\x91\x91\xd4\x01\x01")},
	{"only an object body", withBody("map", "\x81\xa1a\xd4\x01\x01")},
	{"UTF-8", withHeader("id", "\xa1\xff")},
	{"UTF-8", withHeader("\xff", "\x01")},
	{"UTF-8", withProperties("\x81\xa1\xff\x01")},
	{"UTF-8", withProperties("\x81\xa1a\xa1\xff")},
	{"UTF-8", withBody("text", "\xa1\xff")},
	{"UTF-8", withBody("object", "\x91\x81\xa1\xff\x01")},
	{"cannot be a key", withBody("object", "\x81\x90\x01")},
	{"cannot be a key", withBody("map", "\x81\x01\x01")},
	{"repeated key", envelope("\x82\xa2id\xa0\xd9\x02id\xa0", "\x80", "none", "\xc0")},
	{"repeated key", envelope("\x82\xa1x\x01\xa1x\x01", "\x80", "none", "\xc0")},
	{"repeated key", withProperties("\x82\xa1a\x01\xa1a\x01")},
	{"repeated key", withProperties("\x83\xa1b\x01\xa1a\x01\xa1b\x01")},
	{"repeated key", withBody("map", "\x82\xa1a\x01\xa1a\x01")},
	{"repeated key", withBody("object", "\x91\x82\x01\xc0\xd1\x00\x01\xc0")},
	{"4, 8 or 12 bytes", withBody("object", "\xd4\xff\x00")},
	{"out of range", withBody("object", "\xd7\xff\xff\xff\xff\xff\x00\x00\x00\x00")},
}

func TestInvalidEnvelopeGetsAnErrorThatNamesTheCause(t *testing.T) {
	for _, c := range invalidEnvelopes {
		_, err := codec.Unmarshal(c.data)
		assert.ErrorIs(t, err, codec.ErrInvalid, "% x", c.data)
		assert.ErrorContains(t, err, c.says, "% x", c.data)
	}
}

func TestOtherVersionIsRefusedWhateverItsShape(t *testing.T) {
	assert.ErrorIs(t, errorOf(codec.Unmarshal([]byte("\x92\x02\xc0"))), codec.ErrVersion)
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for _, m := range samples() {
		data := must(codec.Marshal(m))
		for n := range data {
			require.ErrorIs(t, errorOf(codec.Unmarshal(data[:n])), codec.ErrInvalid)
		}
	}
}

func TestDepthIsLimitedTo128Levels(t *testing.T) {
	for _, data := range [][]byte{withBody("object", nested(127)), withBody("stream", nested(127)), withHeader("x", nested(126))} {
		assert.Equal(t, data, must(codec.Marshal(must(codec.Unmarshal(data)))))
	}
	for _, data := range [][]byte{
		withBody("object", nested(128)), withBody("stream", nested(128)), withHeader("x", nested(127)),
		[]byte(nested(8 << 20)), withBody("object", nested(8<<20)),
	} {
		_, err := codec.Unmarshal(data)
		assert.ErrorIs(t, err, codec.ErrLimit)
		assert.ErrorContains(t, err, "depth limit of 128")
	}
}

func TestValuesAreLimitedToTenMillion(t *testing.T) {
	const room = 10_000_000 - 6 // less the envelope and its five parts
	nils := func(n int) []byte { return withBody("stream", len32(0xdd, n)+strings.Repeat("\xc0", n)) }
	tooMany := nils(room + 1)
	for range 2 { // the second time, the decoder remembers the head
		assert.ErrorIs(t, errorOf(codec.Unmarshal(tooMany)), codec.ErrLimit)
	}

	m := must(codec.Unmarshal(nils(room)))
	assert.NoError(t, errorOf(codec.Marshal(m)))
	m.Persistent = true
	assert.ErrorIs(t, errorOf(codec.Marshal(m)), codec.ErrLimit)
}

func TestNestedLengthsCannotClaimTheSameBytes(t *testing.T) {
	const n = 20_000
	data := withBody("object", strings.Repeat(len32(0xdf, n)+"\x00", 120)+strings.Repeat("\x00", 2*n))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := codec.Unmarshal(data)
	runtime.ReadMemStats(&after)
	assert.ErrorIs(t, err, codec.ErrInvalid)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32*len(data)))
}

// A quadratic check would take minutes here.
func TestRepeatedKeyIsFoundInAHugeMap(t *testing.T) {
	const n = 100_000
	var entries strings.Builder
	for i := range n {
		entries.WriteString(str(fmt.Sprint(n-i)) + "\x01")
	}
	for _, place := range []func(string) []byte{
		withProperties,
		func(s string) []byte { return envelope(s, "\x80", "none", "\xc0") },
		func(s string) []byte { return withBody("object", s) },
	} {
		assert.NoError(t, errorOf(codec.Unmarshal(place(len32(0xdf, n)+entries.String()))))
		_, err := codec.Unmarshal(place(len32(0xdf, n+1) + entries.String() + str("777") + "\x01"))
		assert.ErrorContains(t, err, "repeated key")
	}
}

func TestUnknownHeadersSurviveForwarding(t *testing.T) {
	const unknown = "\xa5trace\x92\x01\xc0\xa1z\xc3"
	m := must(codec.Unmarshal(envelope("\x82"+unknown, "\x80", "none", "\xc0"))).Clone()
	m.ID = "a"
	assert.Equal(t, envelope("\x83\xa2id\xa1a"+unknown, "\x80", "none", "\xc0"), must(codec.Marshal(m)))
}

func TestHeaderTimeMayBeAWholeFloatAndIsInUTC(t *testing.T) {
	ms := binary.BigEndian.AppendUint64([]byte{0xcb}, math.Float64bits(1.7e12))
	assert.Equal(t, time.UnixMilli(1.7e12).UTC(), must(codec.Unmarshal(withHeader("timestamp", string(ms)))).Timestamp)
}

func TestStreamKeepsValuesThatJMSLacks(t *testing.T) {
	data := withBody("stream", "\x94\xc0\xcf\xff\xff\xff\xff\xff\xff\xff\xff\x91\x81\xa1a\x01\x82\xa1a\xc2\x01\xc3")
	values := must(must(codec.Unmarshal(data)).Stream())
	var got []any
	for _, v := range values {
		got = append(got, must(v.Any()))
	}
	assert.Equal(t, []any{
		nil, uint64(math.MaxUint64), []any{map[string]any{"a": int64(1)}}, map[any]any{"a": false, int64(1): true},
	}, got)
	assert.Equal(t, data, must(codec.Marshal(codec.Stream(values...))))
}

func FuzzUnmarshal(f *testing.F) {
	for _, m := range samples() {
		f.Add(must(codec.Marshal(m)))
	}
	for _, c := range invalidEnvelopes {
		f.Add(c.data)
	}
	f.Add(must(codec.Marshal(must(codec.Object(fullRecord())))))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := codec.Unmarshal(data)
		if err != nil {
			return
		}
		encoded := must(codec.Marshal(m))
		require.Equal(t, encoded, must(codec.Marshal(must(codec.Unmarshal(encoded)))))
		if len(data) < 1000 { // the library is an independent judge of what is msgpack
			require.NoError(t, msgpack.Unmarshal(data, new(msgpack.RawMessage)))
		}

		if entries, err := m.Map(); err == nil {
			require.Equal(t, entries, must(roundTrip(t, codec.Map(entries)).Map()))
		}
		if values, err := m.Stream(); err == nil {
			require.Equal(t, values, must(roundTrip(t, codec.Stream(values...)).Stream()))
			require.NotEmpty(t, fmt.Sprint(values))
		}
		if v, err := codec.DecodeObject[record](m); err == nil {
			reencode(t, v)
		}
		if v, err := codec.DecodeObject[any](m); err == nil {
			reencode(t, v)
		}
	})
}

// reencode checks that whatever Object accepts is accepted back.
func reencode[T any](t *testing.T, v T) {
	t.Helper()
	if m, err := codec.Object(v); err == nil { // a key sent as bytes need not be UTF-8
		require.NoError(t, errorOf(codec.DecodeObject[T](roundTrip(t, m))))
	}
}

package codec_test

import (
	"math"
	"math/big"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/skeinmq/skein/codec"
)

type audit struct {
	Author string
	Small  string // hidden by record's
}

type Extra struct{ Note string }

type record struct {
	audit
	*Extra
	Small    int8
	Count    uint   `msgpack:"count"`
	Optional string `msgpack:",omitempty"`
	Skipped  int    `msgpack:"-"`
	Ratio    float32
	When     time.Time
	Times    map[string]*time.Time
	Hash     [2]byte
	Pair     [2]int
	Blob     []byte
	Children []record
	ByNumber map[int16]bool
	Loose    map[any]any
	Addr     netip.Addr
	Big      *big.Int
	Raw      msgpack.RawMessage
	Ext      codec.Extension
}

func fullRecord() record {
	when := time.Unix(1_700_000_000, 5).UTC()
	ext := codec.Extension{Type: 7, Data: []byte{1}}
	return record{
		audit: audit{Author: "a"}, Extra: &Extra{"n"}, Small: -128, Count: math.MaxUint, Ratio: 0.1, When: when,
		Times: map[string]*time.Time{"a": &when, "b": nil}, Hash: [2]byte{1, 2}, Pair: [2]int{3, 4}, Blob: []byte{5},
		Children: []record{{Optional: "o", Ext: ext}}, ByNumber: map[int16]bool{-300: true, 2: false},
		Loose: map[any]any{int64(1): when, "x": []any{ext, nil}},
		Addr:  netip.MustParseAddr("192.0.2.1"), Big: big.NewInt(12), Raw: []byte{0x91, 1}, Ext: ext,
	}
}

func decodeAs[T any](v any) (T, error) { return codec.DecodeObject[T](must(codec.Object(v))) }

func TestStructSurvivesARoundTrip(t *testing.T) {
	got, err := codec.DecodeObject[record](roundTrip(t, must(codec.Object(fullRecord()))))
	require.NoError(t, err)
	assert.Equal(t, fullRecord(), got)
}

func TestTagsAndEmbeddingChooseTheKeys(t *testing.T) {
	got := must(decodeAs[map[string]any](record{Small: 1}))
	assert.Equal(t, int64(1), got["Small"])
	for _, key := range []string{"Author", "count"} {
		assert.Contains(t, got, key)
	}
	for _, key := range []string{"audit", "Note", "Count", "Optional", "Skipped"} {
		assert.NotContains(t, got, key)
	}
}

func TestUnknownFieldsAreSkipped(t *testing.T) {
	sent := map[string]any{"A": []any{1, map[string]int{"Small": 9}}, "Small": 2}
	assert.Equal(t, record{Small: 2}, must(decodeAs[record](sent)))
}

func TestValueThatDoesNotFitIsRefusedAtAnyDepth(t *testing.T) {
	for _, c := range []struct {
		field string
		value any
	}{
		{"Small", 300}, {"Small", -129}, {"Small", 1.5}, {"Small", uint64(math.MaxUint64)}, {"Small", "1"}, {"Small", nil},
		{"count", -1}, {"count", -1.0}, {"count", math.Inf(1)}, {"count", math.NaN()},
		{"Ratio", 1e300}, {"Ratio", 1<<24 + 1},
		{"When", nil}, {"When", 5}, {"When", codec.Extension{Type: 1, Data: make([]byte, 4)}},
		{"Hash", []byte{1}}, {"Pair", []int{1, 2, 3}}, {"Author", []byte{0xff}},
		{"ByNumber", map[int]bool{1 << 15: true}}, {"Loose", msgpack.RawMessage("\x81\xd4\x07\x00\x01")},
		{"Addr", nil}, {"Addr", []byte{1}}, {"Ext", 1},
	} {
		_, err := decodeAs[record](map[string]any{"Children": []any{map[string]any{c.field: c.value}}})
		assert.ErrorIs(t, err, codec.ErrConversion, "%v", c)
		var field *codec.FieldError
		require.ErrorAs(t, err, &field)
		assert.Equal(t, "body.Children[0]."+c.field, field.Path)
	}
}

func TestKeysThatBecomeEqualInGoAreRefused(t *testing.T) {
	assert.ErrorContains(t, errorOf(decodeAs[map[int]int](map[any]int{1: 1, 1.0: 2})), "repeated key")
	assert.ErrorContains(t, errorOf(decodeAs[any](map[any]int{"a": 1, [1]byte{'a'}: 2})), "repeated key")
}

func TestObjectTimesAreDecodedInUTC(t *testing.T) {
	when := time.Unix(1_700_000_000, 0).In(time.FixedZone("", 3600))
	assert.Equal(t, []any{when.UTC()}, must(decodeAs[any]([]time.Time{when})))
	assert.Equal(t, when.UTC(), must(decodeAs[struct{ T time.Time }](map[string]any{"T": when})).T)
}

func TestSmallInputCannotFillMemory(t *testing.T) {
	type huge struct{ Pad [1 << 20]byte }
	m := must(codec.Unmarshal(withBody("object", len32(0xdd, 50_000)+strings.Repeat("\x80", 50_000))))
	assert.ErrorIs(t, errorOf(codec.DecodeObject[[]huge](m)), codec.ErrLimit)
	assert.ErrorIs(t, errorOf(codec.DecodeObject[[]*huge](m)), codec.ErrLimit)
	assert.Len(t, must(codec.DecodeObject[[]any](m)), 50_000)
}

func TestLongListOfSmallMapsIsWithinTheMemoryLimit(t *testing.T) {
	m := must(codec.Unmarshal(withBody("object", len32(0xdd, 100_000)+strings.Repeat("\x81\xa1a\x01", 100_000))))
	assert.Len(t, must(codec.DecodeObject[any](m)), 100_000)
}

// delegating hands its input to the library's reflection.
type delegating struct{ Keys map[any]any }

func (d *delegating) DecodeMsgpack(dec *msgpack.Decoder) error { return dec.Decode(&d.Keys) }

func TestLibraryPanicInsideACustomDecoderIsAnError(t *testing.T) {
	_, err := decodeAs[delegating](map[[1]byte]int{{1}: 1})
	assert.ErrorIs(t, err, codec.ErrConversion)
	assert.ErrorContains(t, err, "panicked")
}

func TestObjectRefusesWhatAReceiverWould(t *testing.T) {
	type link struct{ Next *link }
	ring := new(link)
	ring.Next = ring
	var self any
	self = &self
	var deep any = 1
	for range 127 {
		deep = []any{deep}
	}
	assert.NoError(t, errorOf(codec.Object(deep)))

	for _, v := range []any{ring, self, []any{deep}} {
		assert.ErrorIs(t, errorOf(codec.Object(v)), codec.ErrLimit)
	}
	for _, v := range []any{"\xff", map[[1]int]int{{1}: 1}, map[any]int{1: 1, int8(1): 2}, msgpack.RawMessage{1, 2}} {
		assert.ErrorIs(t, errorOf(codec.Object(v)), codec.ErrInvalid, "%v", v)
	}
	for _, v := range []any{make(chan int), 1i, codec.IntValue(1)} {
		assert.ErrorIs(t, errorOf(codec.Object(v)), codec.ErrConversion)
	}
}

func TestObjectWritesMapsInOneOrder(t *testing.T) {
	v := map[int]int{}
	for i := range 100 {
		v[i] = i
	}
	first, second := must(codec.Object(v)), must(codec.Object(v))
	assert.Equal(t, must(codec.Marshal(first)), must(codec.Marshal(second)))
}

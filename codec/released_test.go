package codec_test

// These tests compare the package with its first release, in testdata/released.

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/codec/testdata/released"
)

// everyShape has a field of each type that both versions read alike.
type everyShape struct {
	A  string
	B  bool
	I  int
	I8 int8
	U  uint16 `msgpack:"u,omitempty"`
	F  float64
	G  float32
	T  time.Time
	P  *everyShape
	L  []everyShape
	Y  []byte
	M  map[string]int32
	X  any
}

// The generators below write msgpack by hand, to have every encoding of a value.

func genString(text *rapid.Generator[string]) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		s := text.Draw(t, "text")
		if len(s) < 32 && rapid.IntRange(0, 9).Draw(t, "short") > 0 {
			return str(s)
		}
		return len32(0xdb, len(s)) + s
	})
}

func genKey(names ...string) *rapid.Generator[string] { return genString(rapid.SampledFrom(names)) }

func encoded[T any](v T) string { return string(must(msgpack.Marshal(v))) }

var (
	genText = genString(rapid.OneOf(
		rapid.StringMatching(`[a-z]{0,40}`), rapid.StringMatching(`[a-z]{0,70}é?[a-z]{0,9}`), rapid.Just(strings.Repeat("x", 600))))
	genInt = rapid.OneOf(
		rapid.Map(rapid.Int64(), encoded), rapid.Map(rapid.Uint64(), encoded),
		rapid.Map(rapid.IntRange(0, 9), encoded), rapid.Map(rapid.IntRange(-200, 70_000), encoded))
	genScalar = rapid.OneOf(genText, genInt, rapid.Map(rapid.Bool(), encoded), rapid.Map(rapid.Float64(), encoded),
		rapid.Map(rapid.Float32(), encoded), rapid.Just(encoded(3.0)), rapid.Map(rapid.SliceOf(rapid.Byte()), encoded))
)

func mapOf(entries []string) string {
	if len(entries) < 16 {
		return string([]byte{0x80 + byte(len(entries))}) + strings.Join(entries, "")
	}
	return len32(0xdf, len(entries)) + strings.Join(entries, "")
}

// genValue makes no empty array, which the versions differ on.
func genValue(depth int) *rapid.Generator[string] {
	leaf := rapid.OneOf(genScalar, genScalar, rapid.SampledFrom([]string{"\xc0", encoded(time.Unix(1e9, 5)), "\xd4\x07\x01"}))
	if depth == 0 {
		return leaf
	}
	inner := genValue(depth - 1)
	return rapid.OneOf(leaf, genFields(inner), rapid.Map(rapid.SliceOfN(inner, 1, 3), func(values []string) string {
		return len32(0xdd, len(values)) + strings.Join(values, "")
	}))
}

func genFields(value *rapid.Generator[string]) *rapid.Generator[string] {
	names := genKey("A", "B", "I", "I8", "u", "F", "G", "T", "P", "L", "Y", "M", "X", "other", "é", "a long name that no field has")
	key := rapid.OneOf(names, names, names, genInt, genText)
	return rapid.Map(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
		return key.Draw(t, "key") + value.Draw(t, "value")
	}), 0, 20), mapOf)
}

// A slot is a key, and the generator of its values.
type slot struct {
	key   string
	value *rapid.Generator[string]
}

func genSlots(names map[string]*rapid.Generator[string]) *rapid.Generator[[]slot] {
	keys := slices.Sorted(maps.Keys(names))
	return rapid.Custom(func(t *rapid.T) (slots []slot) {
		for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom(keys), 0, 6, rapid.ID).Draw(t, "names") {
			slots = append(slots, slot{genKey(name).Draw(t, "key"), names[name]})
		}
		return slots
	})
}

var (
	genFlag    = rapid.Map(rapid.Bool(), encoded)
	genSmall   = rapid.Map(rapid.IntRange(0, 9), encoded)
	genHeaders = genSlots(map[string]*rapid.Generator[string]{
		"id": genText, "destination": genText, "reply_to": genText, "correlation_id": genText, "type": genText,
		"routing_key": genText, "error": genText, "dead_reason": genText, "dead_origin": genText,
		"persistent": genFlag, "redelivered": genFlag, "priority": genSmall, "delivery_count": genSmall,
		"timestamp": genInt, "expiration": genInt, "delivery_time": genSmall, "timeout": genInt, "new": genScalar,
	})
	genProperties = genSlots(map[string]*rapid.Generator[string]{
		"": genText, "a": genScalar, "b": genText, "id": genSmall, "é": genScalar, strings.Repeat("long", 10): genFlag,
	})
	genBody = rapid.OneOf(
		rapid.Just(str("none")+"\xc0"),
		rapid.Map(genText, func(s string) string { return str("text") + s }),
		rapid.Map(rapid.SliceOfN(rapid.Byte(), 1, -1), func(b []byte) string { return str("bytes") + encoded(b) }),
		rapid.Map(genFields(genScalar), func(s string) string { return str("map") + s }),
		rapid.Map(genValue(1), func(s string) string { return str("stream") + "\x91" + s }),
		rapid.Map(genValue(2), func(s string) string { return str("object") + s }),
		rapid.Map(genFields(genValue(1)), func(s string) string { return str("object") + s }),
	)
)

// genStream makes envelopes that have the same keys, and some of the same values,
// since the decoder remembers those. A quarter of them are damaged.
var genStream = rapid.Custom(func(t *rapid.T) (envelopes [][]byte) {
	both := [][]slot{genHeaders.Draw(t, "headers"), genProperties.Draw(t, "properties")}
	entries := [][]string{make([]string, len(both[0])), make([]string, len(both[1]))}
	body := genBody.Draw(t, "body")
	for n := range 8 {
		for m, slots := range both {
			for i, s := range slots {
				if n == 0 || rapid.IntRange(0, 3).Draw(t, "keep") == 3 {
					entries[m][i] = s.key + s.value.Draw(t, "value")
				}
			}
		}
		if rapid.IntRange(0, 3).Draw(t, "keep body") == 3 {
			body = genBody.Draw(t, "body")
		}
		data := []byte("\x95\x01" + mapOf(entries[0]) + mapOf(entries[1]) + body)
		switch at := rapid.IntRange(0, len(data)-1).Draw(t, "at"); rapid.IntRange(0, 11).Draw(t, "damage") {
		case 9:
			data[at] = rapid.Byte().Draw(t, "byte")
		case 10:
			data = data[:at]
		case 11:
			data = slices.Insert(data, at, rapid.Byte().Draw(t, "byte"))
		}
		envelopes = append(envelopes, data)
	}
	return envelopes
})

// requireAgreement decodes data in both versions, this one into m.
func requireAgreement(t require.TestingT, data []byte, m *codec.Message) {
	old, oldErr := released.Unmarshal(data)
	fresh, freshErr := codec.Unmarshal(data)
	err := codec.UnmarshalInto(data, m)
	require.Equal(t, fmt.Sprint(freshErr), fmt.Sprint(err), "% x", data)
	if isAboutAnEmptyArray(data, oldErr) {
		return
	}
	require.Equal(t, fmt.Sprint(oldErr), fmt.Sprint(err), "% x", data)
	if err != nil {
		return
	}
	want := must(released.Marshal(old))
	require.Equal(t, want, must(codec.Marshal(m)), "% x", data)
	require.Equal(t, want, must(codec.Marshal(fresh)), "% x", data)
	requireSameObject[any](t, data, old, m)
	requireSameObject[everyShape](t, data, old, m)
	requireSameObject[map[string]int8](t, data, old, m)
}

// isAboutAnEmptyArray reports whether the release may have refused data for that.
func isAboutAnEmptyArray(data []byte, err error) bool {
	text := fmt.Sprint(err)
	return (strings.Contains(text, "found array, expected map") || strings.Contains(text, "convert array to")) &&
		(bytes.Contains(data, []byte{0x90}) || bytes.Contains(data, []byte{0xdc, 0, 0}) || bytes.Contains(data, []byte{0xdd, 0, 0, 0, 0}))
}

// requireSameObject compares both versions' values, and what each writes for them.
func requireSameObject[T any](t require.TestingT, data []byte, old *released.Message, m *codec.Message) {
	want, oldErr := released.DecodeObject[T](old)
	got, err := codec.DecodeObject[T](m)
	if isAboutAnEmptyArray(data, oldErr) {
		return
	}
	require.Equal(t, fmt.Sprint(oldErr), fmt.Sprint(err), "% x", data)
	oldAgain, oldErr := released.Object(want)
	again, err := codec.Object(got)
	require.Equal(t, errors.Is(oldErr, released.ErrInvalid), errors.Is(err, codec.ErrInvalid), "% x", data)
	if oldErr == nil {
		require.Equal(t, must(released.Marshal(oldAgain)), must(codec.Marshal(again)), "% x", data)
	}
}

func TestBothVersionsAgreeOnGeneratedEnvelopes(t *testing.T) {
	var m codec.Message
	valid, refused := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		for _, data := range genStream.Draw(t, "stream") {
			requireAgreement(t, data, &m)
			if errorOf(codec.Unmarshal(data)) == nil {
				valid++
			} else {
				refused++
			}
		}
	})
	require.Greater(t, min(valid, refused), (valid+refused)/10, "the generator should make plenty of both")
}

// Random damage seldom hits the one byte that a shortcut might overlook.
func TestBothVersionsAgreeOnDamageToEveryByte(t *testing.T) {
	var envelopes [][]byte
	for _, m := range samples() {
		envelopes = append(envelopes, must(codec.Marshal(m)))
	}
	for n := range 32 {
		word := str(strings.Repeat("w", n))
		envelopes = append(envelopes, withBody("map", mapOf([]string{str("a") + word, word + "\x01"})))
	}
	envelopes = append(envelopes, withHeader("new", "\x01"))
	var m codec.Message
	for _, whole := range envelopes {
		for at, b := range whole {
			// With b^1, the decoder learns that a value varies.
			for _, instead := range [][]byte{{b ^ 1}, {0xff}, {}, {b, b}} {
				requireAgreement(t, whole, &m)
				requireAgreement(t, slices.Concat(whole[:at], instead, whole[at+1:]), &m)
			}
		}
	}
}

func FuzzAgainstTheRelease(f *testing.F) {
	seeds := [][]byte{must(codec.Marshal(must(codec.Object(everyShape{A: "a", L: []everyShape{{I: 1}}}))))}
	for _, m := range samples() {
		seeds = append(seeds, must(codec.Marshal(m)))
	}
	for _, c := range invalidEnvelopes {
		seeds = append(seeds, c.data)
	}
	for _, data := range seeds {
		f.Add(data, uint(len(data)/3), byte('x'), uint(len(data)/2), byte(0xff))
	}
	// The first change teaches the decoder that a value varies.
	f.Fuzz(func(t *testing.T, data []byte, first uint, a byte, second uint, b byte) {
		var m codec.Message
		requireAgreement(t, data, &m)
		if len(data) > 0 {
			data = slices.Clone(data)
			data[first%uint(len(data))] = a
			requireAgreement(t, data, &m)
			data[second%uint(len(data))] = b
			requireAgreement(t, data, &m)
		}
	})
}

// allFlat has a field of each kind that is reached without reflection.
type allFlat struct {
	S   string
	B   bool
	I8  int8
	I   int
	I16 int16 `msgpack:",omitempty"`
	U8  uint8
	I32 int32
	U16 uint16
	I64 int64
	U32 uint32
	U   uint
	U64 uint64
	F   float64 `msgpack:"fifteen letters,omitempty"`
	End string  `msgpack:",omitempty"`
}

// The release reaches every field by reflection.
func FuzzFlatFields(f *testing.F) {
	f.Add("", uint64(0), uint(0), byte(0))
	f.Add("é", uint64(1<<63), uint(30), byte(0xcc))
	f.Add(strings.Repeat("long", 80), uint64(math.MaxUint64), uint(350), byte(0xd1))
	f.Add("\xff", uint64(0x0102030405060708), uint(9), byte(0xc3))
	f.Fuzz(func(t *testing.T, s string, n uint64, at uint, b byte) {
		v := allFlat{
			s, n&1 == 1, int8(n), int(n), int16(n), uint8(n), int32(n), uint16(n), int64(n), uint32(n), uint(n), n, math.Float64frombits(n), s,
		}
		for _, sent := range []any{v, &v, []allFlat{v}, map[string]allFlat{"": v}, [1]any{v}} {
			old, oldErr := released.Object(sent)
			data, err := codec.AppendObject(nil, new(codec.Message), sent)
			require.Equal(t, fmt.Sprint(oldErr), fmt.Sprint(err))
			if err != nil {
				return
			}
			require.Equal(t, must(released.Marshal(old)), data)
			for range 2 {
				if old, err := released.Unmarshal(data); err == nil {
					requireSameObject[allFlat](t, data, old, must(codec.Unmarshal(data)))
					requireSameObject[[]allFlat](t, data, old, must(codec.Unmarshal(data)))
				}
				data[at%uint(len(data))] = b
			}
		}
	})
}

func FuzzFlatScalar(f *testing.F) {
	for _, v := range []any{0, -1, int64(math.MinInt64), uint64(math.MaxUint64), 2.0, float32(1.5), "", "é", []byte{}, []byte{1}, nil, true} {
		f.Add(must(codec.AppendObject(nil, new(codec.Message), v)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		old, err := released.Unmarshal(data)
		if err != nil {
			return
		}
		m := must(codec.Unmarshal(data))
		requireSameObject[[]byte](t, data, old, m)
		requireSameObject[string](t, data, old, m)
		requireSameObject[int](t, data, old, m)
		requireSameObject[int64](t, data, old, m)
		requireSameObject[float64](t, data, old, m)
	})
}

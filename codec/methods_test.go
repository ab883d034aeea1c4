package codec_test

import (
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/codec/testdata/released"
)

// survives checks that v comes back from Object, alone and inside other values.
func survives[T any](t *testing.T, v T) {
	t.Helper()
	type holder struct {
		Field T
		List  []T
		Map   map[string]T
	}
	alone, err := decodeAs[T](v)
	require.NoError(t, err, "%T", v)
	assert.Equal(t, v, alone)
	h := holder{v, []T{v}, map[string]T{"k": v}}
	assert.Equal(t, h, must(decodeAs[holder](h)))
}

// fromRelease decodes what the first release wrote for v.
func fromRelease[T any](v T) T {
	return must(codec.DecodeObject[T](must(codec.Unmarshal(must(released.Marshal(must(released.Object(v))))))))
}

// toRelease has the first release decode what is written for v.
func toRelease[T any](v T) T {
	return must(released.DecodeObject[T](must(released.Unmarshal(must(codec.Marshal(must(codec.Object(v))))))))
}

// level has only the text methods.
type level int

func (l level) MarshalText() ([]byte, error) {
	switch l {
	case 0:
		return nil, nil
	case -1:
		return []byte{0xff}, nil
	}
	return fmt.Appendf(nil, "L%0*d", int(l), l), nil
}

func (l *level) UnmarshalText(text []byte) error {
	if len(text) < 2 {
		*l = level(-len(text))
		return nil
	}
	n, err := strconv.Atoi(string(text[1:]))
	*l = level(n)
	return err
}

func TestAStringGoesToUnmarshalTextAndBytesToUnmarshalBinary(t *testing.T) {
	for _, text := range []string{"::12", "fd00:12:34::5:67", "fd12:3456:789a::25", "10.20.30.40"} {
		addr := netip.MustParseAddr(text)
		assert.Equal(t, addr, must(decodeAs[netip.Addr](text)))
		assert.Equal(t, &addr, must(decodeAs[*netip.Addr](text)))
		assert.Equal(t, map[netip.Addr]int{addr: 1}, must(decodeAs[map[netip.Addr]int](map[string]int{text: 1})))
		assert.Equal(t, addr, must(decodeAs[netip.Addr](addr.AsSlice())))
	}
	assert.ErrorIs(t, errorOf(decodeAs[netip.Addr]("four")), codec.ErrConversion)
	// A type with one of the two gets both.
	assert.Equal(t, "example.org", must(decodeAs[url.URL]("https://example.org")).Host)
	assert.Equal(t, level(2), must(decodeAs[level]([]byte("L02"))))
}

func TestATypeWithOnlyMarshalTextIsWrittenAsAString(t *testing.T) {
	assert.Equal(t, map[string]any{"L1": "L02", "": "12", "L003": "192.0.2.1"},
		must(decodeAs[any](map[level]any{1: level(2), 0: big.NewInt(12), 3: net.ParseIP("192.0.2.1")})))
	assert.Equal(t, []byte{0xff}, must(decodeAs[any](level(-1))), "a string must be UTF-8")

	levels := map[level]level{1: 40, 300: -1, 2: 70_000}
	survives(t, levels)
	survives(t, level(0))
	survives(t, net.IP(nil))
	assert.Equal(t, levels, fromRelease(levels))
	assert.Equal(t, levels, toRelease(levels))
}

// maybe writes nil when it is unset, and looks for nil.
type maybe struct {
	n   int64
	set bool
}

func (m maybe) EncodeMsgpack(e *msgpack.Encoder) error {
	if !m.set {
		return e.EncodeNil()
	}
	return e.EncodeInt(m.n)
}

func (m *maybe) DecodeMsgpack(d *msgpack.Decoder) (err error) {
	if c, _ := d.PeekCode(); c == msgpcode.Nil {
		return d.DecodeNil()
	}
	m.n, err = d.DecodeInt64()
	m.set = true
	return err
}

// trusting leaves nil to the library, which never passes it on.
type trusting struct{ maybe }

func (m *trusting) DecodeMsgpack(d *msgpack.Decoder) (err error) {
	m.n, err = d.DecodeInt64()
	m.set = true
	return err
}

// void is nil when it is not zero.
type void bool

func (v void) MarshalMsgpack() ([]byte, error) {
	return map[void][]byte{true: {msgpcode.Nil}, false: {0}}[v], nil
}

func (v *void) UnmarshalMsgpack(data []byte) error {
	*v = data[0] == msgpcode.Nil
	return nil
}

// blob's MarshalBinary returns nil for the zero value.
type blob struct{ data []byte }

func (b blob) MarshalBinary() ([]byte, error) { return b.data, nil }

func (b *blob) UnmarshalBinary(data []byte) error {
	if len(data) == 0 {
		return errors.New("empty")
	}
	b.data = data
	return nil
}

// always is never written as nil.
type always struct{ trusting }

func (a always) EncodeMsgpack(e *msgpack.Encoder) error { return e.EncodeInt(a.n) }

// parsed has a decoder for text, and no encoder.
type parsed struct{ N int }

func (p *parsed) UnmarshalText(text []byte) (err error) {
	p.N, err = strconv.Atoi(string(text))
	return err
}

// strict writes no text for its zero value, and refuses to read none.
type strict struct{ text []byte }

func (s strict) MarshalText() ([]byte, error) { return s.text, nil }

func (s *strict) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("empty")
	}
	s.text = text
	return nil
}

// Loose has a msgpack decoder and no encoder.
type Loose struct{ A int }

func (l *Loose) DecodeMsgpack(d *msgpack.Decoder) error { return d.Skip() }

// spelled declares text methods, and inherits msgpack's.
type spelled struct {
	maybe
	word string
}

func (s spelled) MarshalText() ([]byte, error) { return []byte(s.word), nil }

func (s *spelled) UnmarshalText(text []byte) error {
	s.word = string(text)
	return nil
}

type hidden struct{ Note string }

func TestWhateverObjectWritesDecodeObjectReads(t *testing.T) {
	survives(t, []maybe{{}, {3, true}})
	survives(t, []trusting{{}, {maybe{0, true}}})
	survives(t, []void{true, false})
	survives(t, []blob{{}, {[]byte{1}}})
	survives(t, parsed{7})
	survives(t, []strict{{}, {[]byte("a")}})
	survives(t, spelled{word: "w"})
	survives(t, struct {
		Loose
		B int
	}{Loose{1}, 2})
	survives(t, []struct{ *big.Int }{{big.NewInt(5)}, {nil}})
	assert.ErrorContains(t, errorOf(decodeAs[big.Int](5)), "cannot convert int 5 to big.Int")
	survives(t, struct{ *hidden }{&hidden{"n"}})
	assert.Equal(t, parsed{7}, must(decodeAs[parsed]("7")))
	assert.Equal(t, map[any]int{"\x01": 2}, must(decodeAs[map[any]int](map[any]int{[1]byte{1}: 2})))
	assert.ErrorIs(t, errorOf(decodeAs[always](nil)), codec.ErrConversion)
}

type reading struct {
	time.Time
	Sensor string
}

// stamped declares its own methods, which come before those that it inherits.
type stamped[T any] struct {
	time.Time
	note T
}

func (s *stamped[T]) EncodeMsgpack(e *msgpack.Encoder) error {
	return e.Encode([]any{s.Unix(), s.note})
}

func (s *stamped[T]) DecodeMsgpack(d *msgpack.Decoder) error {
	var sec int64
	_, err := d.DecodeArrayLen()
	err = errors.Join(err, d.DecodeMulti(&sec, &s.note))
	s.Time = time.Unix(sec, 0).UTC()
	return err
}

// labelled declares the very method that it would inherit.
type labelled[T any] struct {
	time.Time
	Label []byte
}

func (l labelled[T]) MarshalBinary() ([]byte, error) { return l.Label, nil }

func (l *labelled[T]) UnmarshalBinary(data []byte) error {
	l.Label = data
	return nil
}

// Pair writes itself as a map.
type Pair struct{ A, B int }

func (p Pair) EncodeMsgpack(e *msgpack.Encoder) error {
	return e.Encode(map[string]int{"sum": p.A + p.B})
}

func (p *Pair) DecodeMsgpack(d *msgpack.Decoder) error {
	var m map[string]int
	err := d.Decode(&m)
	p.A = m["sum"]
	return err
}

type day time.Time

func TestAnEmbeddedEncoderDoesNotHideTheOtherFields(t *testing.T) {
	when, addr := time.Unix(1_900_000_000, 0).UTC(), netip.MustParseAddr("192.0.2.1")
	type (
		byPointer struct {
			*time.Time
			N int
		}
		tagged struct {
			time.Time `msgpack:"at,omitempty"`
			N         int
		}
		two struct {
			time.Time
			netip.Addr
		}
		optional struct {
			maybe
			N int
		}
		leaf struct {
			blob
			N int
		}
		withPair struct {
			Pair
			N int
		}
	)
	assert.Equal(t, map[string]any{"Time": when, "Sensor": "s"}, must(decodeAs[any](reading{when, "s"})))
	survives(t, reading{when, "s"})
	survives(t, struct{ reading }{reading{when, "s"}})
	survives(t, []byPointer{{&when, 1}, {nil, 2}})
	survives(t, []tagged{{when, 1}, {N: 2}})
	survives(t, two{when, addr})
	survives(t, []optional{{maybe{1, true}, 2}, {N: 3}})
	survives(t, leaf{blob{[]byte{1}}, 2})
	survives(t, withPair{Pair{A: 1}, 2})
	survives(t, stamped[string]{when, "note"})
	survives(t, struct{ stamped[string] }{stamped[string]{when, "note"}})
	survives(t, struct{ spelled }{spelled{word: "w"}})
	survives(t, []struct{ *time.Time }{{&when}, {nil}})
	survives(t, struct {
		reading
		Time string
	}{reading{when, "s"}, "noon"})
	survives(t, struct {
		reading
		byPointer
	}{reading{when, "s"}, byPointer{&when, 1}})
	survives(t, day(when))
	assert.Equal(t, when, must(decodeAs[struct{ time.Time }](when)).Time)
	assert.Equal(t, []byte("own"), must(decodeAs[any](labelled[int]{when, []byte("own")})))

	// What the first release wrote gives the values that it gave then.
	assert.Equal(t, reading{Time: when}, fromRelease(reading{when, "lost"}))
	assert.Equal(t, withPair{Pair: Pair{A: 3}}, fromRelease(withPair{Pair{1, 2}, 9}))
	assert.Zero(t, fromRelease(day(when)))
	// A struct that has nothing else to lose is written as it was.
	assert.Equal(t, struct{ time.Time }{when}, toRelease(struct{ time.Time }{when}))
}

// point is registered with the library as an extension.
type point struct{ x byte }

func (p *point) MarshalMsgpack() ([]byte, error) { return []byte{p.x}, nil }

func (p *point) UnmarshalMsgpack(data []byte) error {
	p.x = data[0]
	return nil
}

func TestARegisteredExtensionStaysOne(t *testing.T) {
	msgpack.RegisterExt(42, (*point)(nil))
	assert.Equal(t, codec.Extension{Type: 42, Data: []byte{0xc1}}, must(decodeAs[any](point{0xc1})))
	survives(t, point{0xc1})
}

func TestTypesThatContainThemselvesCompileFromManyGoroutines(t *testing.T) {
	type tree struct {
		Name     string
		Children map[string][]*tree
	}
	for range 8 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			survives(t, tree{"a", map[string][]*tree{"k": {{Name: "b"}, nil}}})
		})
	}
}

// Each of these embeds the other, and one a time.
type (
	Parent struct{ *Child }
	Child  struct {
		*Parent
		time.Time
		Name string
	}
)

func TestTypesMayEmbedEachOther(t *testing.T) {
	child := Child{Time: time.Unix(1_900_000_000, 0).UTC(), Name: "c"}
	survives(t, child)
	survives(t, Parent{&child})
}

package released

import (
	"cmp"
	"encoding"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// Object returns a message whose body is v, encoded at once.
//
// A struct becomes a map of its exported fields. The `msgpack` tag renames a
// field, drops it ("-"), or drops it when empty ("name,omitempty"). The fields
// of an untagged embedded struct count as the outer one's. A [time.Time]
// becomes a msgpack timestamp. A type with methods for msgpack, or from
// package [encoding], encodes itself.
func Object(v any) (*Message, error) {
	w := newWriter(nil)
	w.check(w.object(reflect.ValueOf(v), bodyLevel))
	b := encodedBody(KindObject, w)
	if b.err != nil {
		return nil, b.err
	}
	return &Message{body: b}, nil
}

// DecodeObject decodes an object body into a new T, by the rules of [Object].
//
// Keys that match no field are skipped. A value that does not fit is an error:
// 300 for an int8, or nil for anything but a pointer, interface, map or slice.
// Times are in UTC. An interface gets nil, bool, int64, uint64 (only above
// math.MaxInt64), float64, string, []byte, time.Time, [Extension], []any,
// map[string]any, or map[any]any if a key is neither a string nor bytes.
func DecodeObject[T any](m *Message) (T, error) {
	var v, zero T
	if m == nil {
		return zero, errNilMessage
	}
	if err := m.body.is(KindObject); err != nil {
		return zero, err
	}
	if err := newObjectDecoder(m.body.data).value(reflect.ValueOf(&v).Elem()); err != nil {
		return zero, at("body", err)
	}
	return v, nil
}

// An Extension is a msgpack extension value in an object body.
type Extension struct {
	Type int8
	Data []byte
}

var (
	timeType      = reflect.TypeFor[time.Time]()
	extensionType = reflect.TypeFor[Extension]()
	valueType     = reflect.TypeFor[Value]()

	encoderTypes = []reflect.Type{
		reflect.TypeFor[msgpack.CustomEncoder](), reflect.TypeFor[msgpack.Marshaler](),
		reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.TextMarshaler](),
	}
	decoderTypes = []reflect.Type{
		reflect.TypeFor[msgpack.CustomDecoder](), reflect.TypeFor[msgpack.Unmarshaler](),
		reflect.TypeFor[encoding.BinaryUnmarshaler](), reflect.TypeFor[encoding.TextUnmarshaler](),
	}
)

// A layout is what both directions need to know about a Go type.
type layout struct {
	encodesItself, decodesItself bool

	fields []field        // of a struct, in order of declaration
	byName map[string]int // index into fields
}

type field struct {
	name      string
	index     []int
	omitEmpty bool
}

var layouts sync.Map // reflect.Type to *layout

func layoutOf(t reflect.Type) *layout {
	if l, ok := layouts.Load(t); ok {
		return l.(*layout)
	}
	implements := reflect.PointerTo(t).Implements
	l := &layout{
		encodesItself: slices.ContainsFunc(encoderTypes, implements),
		decodesItself: slices.ContainsFunc(decoderTypes, implements),
	}
	if t.Kind() == reflect.Struct {
		all := fieldsOf(t, nil, nil)
		// As in Go, a field hides deeper ones of its name. Two at one depth
		// both stay, and Object refuses the repeated key.
		l.byName = make(map[string]int)
		for _, f := range all {
			hides := func(g field) bool { return g.name == f.name && len(g.index) < len(f.index) }
			if !slices.ContainsFunc(all, hides) {
				l.byName[f.name] = len(l.fields)
				l.fields = append(l.fields, f)
			}
		}
	}
	layouts.Store(t, l)
	return l
}

// fieldsOf lists the fields of struct t, found at index inside outer.
func fieldsOf(t reflect.Type, index []int, outer []reflect.Type) []field {
	if slices.Contains(outer, t) { // it embeds a pointer to itself
		return nil
	}
	var fields []field
	for f := range t.Fields() {
		tag := strings.Split(f.Tag.Get("msgpack"), ",")
		name, index := tag[0], slices.Concat(index, f.Index)
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case name == "-":
		case name == "" && f.Anonymous && inner.Kind() == reflect.Struct:
			fields = append(fields, fieldsOf(inner, index, append(outer, t))...)
		case f.IsExported():
			fields = append(fields, field{cmp.Or(name, f.Name), index, slices.Contains(tag[1:], "omitempty")})
		}
	}
	return fields
}

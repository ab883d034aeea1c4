package codec

import (
	"reflect"
	"slices"
	"sync"
)

// Object returns a message whose body is v, encoded at once.
//
// A struct becomes a map of its exported fields. The `msgpack` tag renames a
// field, drops it ("-"), or drops it when empty ("name,omitempty"). The fields
// of an untagged embedded struct count as the outer one's. A [time.Time]
// becomes a msgpack timestamp. A type with methods for msgpack, or from
// package [encoding], encodes itself.
func Object(v any) (*Message, error) {
	// This is small enough to inline, so the Message can be on the caller's stack.
	return new(Message).withObject(v)
}

func (m *Message) withObject(v any) (*Message, error) {
	scratch := objectScratch.Get().(*[]byte)
	defer objectScratch.Put(scratch)
	e := encoder{writer: writer{out: (*scratch)[:0]}}
	if err := e.object(v); err != nil {
		return nil, err
	}
	data := e.out
	if cap(data) <= maxScratch {
		*scratch, data = data, slices.Clone(data)
	}
	m.body = body{kind: KindObject, data: slices.Clip(data), nested: int32(e.nested)}
	return m, nil
}

var objectScratch = sync.Pool{New: func() any { return new([]byte) }}

// AppendObject appends to dst an envelope that has m's headers and properties, and v as its
// body. The bytes are the same as from [Object], [Message.SetBody] and [Append], but
// AppendObject encodes v straight into dst. If v is a pointer, most types need no
// allocation.
//
// AppendObject may overwrite any of dst's spare capacity. With an error it returns dst at
// its old length.
func AppendObject(dst []byte, m *Message, v any) ([]byte, error) {
	if m == nil {
		return dst, errNilMessage
	}
	e := encoder{writer: writer{out: dst}}
	values, err := e.headerAndProperties(m)
	if err != nil {
		return dst, err
	}
	e.out = appendWord(e.out, "object")
	if err := e.object(v); err != nil {
		return dst, err
	}
	if values+e.nested > maxValues {
		return dst, errValues
	}
	return e.out, nil
}

// DecodeObject decodes an object body into a new T, by the rules of [Object].
// The result shares no memory with m.
//
// Keys that match no field are skipped. A value that does not fit is an error:
// 300 for an int8, or nil for a type that is never written as nil.
// Times are in UTC. An interface gets nil, bool, int64, uint64 (only above
// math.MaxInt64), float64, string, []byte, time.Time, [Extension], []any,
// map[string]any, or map[any]any if a key is neither a string nor bytes.
func DecodeObject[T any](m *Message) (T, error) {
	var zero T
	if m == nil {
		return zero, errNilMessage
	}
	if err := m.body.is(KindObject); err != nil {
		return zero, err
	}
	if scalar := zero; flatScalar(m.body.data, &scalar) {
		return scalar, nil
	}
	p, d := planOf(reflect.TypeFor[T]()), newObjectDecoder(m.body.data)
	defer d.release()
	if flat := zero; d.flatStruct(memoryAt(&flat), p) {
		return flat, nil // with no allocation
	}
	d.pos = 0
	v := new(T)
	if err := d.value(p, reflect.ValueOf(v).Elem()); err != nil {
		return zero, at("body", err)
	}
	return *v, nil
}

// An Extension is a msgpack extension value in an object body.
type Extension struct {
	Type int8
	Data []byte
}

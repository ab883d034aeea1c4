package codec

import (
	"fmt"
	"maps"
	"slices"
)

// A Kind tells which of the six bodies a [Message] has.
type Kind uint8

// The kinds of body.
const (
	KindNone Kind = iota
	KindText
	KindBytes
	KindMap
	KindStream
	KindObject
)

var kindNames = [...]string{"none", "text", "bytes", "map", "stream", "object"}

// bodyTypes gives the type of each kind's body. An object may have any.
var bodyTypes = [...]Type{TypeNil, TypeString, TypeBytes, TypeMap, TypeArray}

// String returns the kind's name in the envelope.
func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return fmt.Sprintf("Kind(%d)", uint8(k))
}

// A body of kind map, stream or object stays encoded, so that a node forwards
// it byte for byte, and spends on it no more memory than its size.
//
// Invariant: data has spare capacity only if its memory was allocated for this message, and
// only then may UnmarshalInto overwrite it. A flag could say the same, but would make equal
// messages differ for reflect.DeepEqual.
type body struct {
	kind   Kind
	nested int32 // values inside data's arrays and maps
	text   string
	data   []byte // the bytes, or one valid msgpack value
	err    error  // what is wrong with the arguments of Map or Stream
}

// reusable returns b's memory, emptied, if the next body may overwrite it, and otherwise
// nil.
func (b *body) reusable() []byte {
	if cap(b.data) == len(b.data) {
		return nil
	}
	return b.data[:0]
}

// setData makes b's data a copy of data.
func (b *body) setData(data []byte) {
	room := b.reusable()
	if cap(room) > len(data) {
		b.data = room[:copy(room[:len(data)], data)]
		return
	}
	room = make([]byte, max(len(data)+1, 2*cap(room)))
	copy(room, data)
	b.data = room[:len(data)]
}

// Text returns a message whose body is s, which must be UTF-8.
func Text(s string) *Message { return &Message{body: body{kind: KindText, text: s}} }

// Bytes returns a message whose body is b itself, not a copy.
func Bytes(b []byte) *Message { return &Message{body: body{kind: KindBytes, data: b[:len(b):len(b)]}} }

// Map returns a message whose body is a copy of entries. If an entry cannot be encoded,
// [Marshal] returns the error.
func Map(entries map[string]Value) *Message {
	w := writer{out: appendMapHead(nil, len(entries))}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		v := entries[name]
		w.string(name)
		w.value(&v)
	}
	return &Message{body: encodedBody(KindMap, &w)}
}

// Stream returns a message whose body is values, in order. If a value cannot be encoded,
// [Marshal] returns the error.
func Stream(values ...Value) *Message {
	w := writer{out: appendArrayHead(nil, len(values))}
	for i := range values {
		w.value(&values[i])
	}
	return &Message{body: encodedBody(KindStream, &w)}
}

// encodedBody makes a body of w's output, after validating the output as a receiver would.
func encodedBody(kind Kind, w *writer) body {
	r := reader{data: w.out}
	if w.err == nil {
		w.err = r.validate(bodyLevel, false)
	}
	if w.err != nil {
		return body{kind: kind, err: w.err}
	}
	return body{kind: kind, data: r.data, nested: int32(r.nested)}
}

// Kind returns the kind of m's body. Each kind has a getter, which fails with
// [ErrConversion] on a body of any other kind.
func (m *Message) Kind() Kind { return m.body.kind }

// SetBody gives m the body of from, and leaves m's headers and properties as they are. If
// the body is of kind bytes, the two messages share those bytes, and a later
// [UnmarshalInto] of from overwrites them. To avoid that, pass a [Message.Clone] of from.
func (m *Message) SetBody(from *Message) {
	m.body = from.body
	if from.body.kind == KindBytes || from.body.reusable() == nil {
		m.body.data = slices.Clip(from.body.data)
	} else {
		m.body.data = slices.Clone(from.body.data) // UnmarshalInto may overwrite from's
	}
}

// Text returns a text body.
func (m *Message) Text() (string, error) { return m.body.text, m.body.is(KindText) }

// Bytes returns a bytes body: the message's own slice, not a copy.
func (m *Message) Bytes() ([]byte, error) {
	if err := m.body.is(KindBytes); err != nil {
		return nil, err
	}
	return m.body.data, nil
}

// Map decodes a map body into a new map.
func (m *Message) Map() (map[string]Value, error) {
	if err := m.body.is(KindMap); err != nil {
		return nil, err
	}
	r := reader{data: m.body.data}
	n := r.nextValid().len()
	entries := make(map[string]Value, n)
	for range n {
		name := string(r.nextValid().data)
		entries[name] = r.element()
	}
	return entries, nil
}

// Stream decodes a stream body into a new slice.
func (m *Message) Stream() ([]Value, error) {
	if err := m.body.is(KindStream); err != nil {
		return nil, err
	}
	r := reader{data: m.body.data}
	values := make([]Value, r.nextValid().len())
	for i := range values {
		values[i] = r.element()
	}
	return values, nil
}

// element reads the next Value of a valid map or stream body.
func (r *reader) element() Value {
	start := r.pos
	t := r.nextValid()
	if t.typ == TypeArray || t.typ == TypeMap {
		r.skipContents(t)
		return Value{typ: t.typ, data: string(r.data[start:r.pos])}
	}
	return Value{typ: t.typ, bits: t.bits, data: string(t.data)}
}

func (b *body) is(want Kind) error {
	if b.kind != want {
		return unconvertible("a body of kind %s to %s", b.kind, want)
	}
	if b.err != nil {
		return at("body", b.err)
	}
	return nil
}

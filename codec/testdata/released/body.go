package released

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

// String returns the kind's name in the envelope.
func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return fmt.Sprintf("Kind(%d)", uint8(k))
}

// A body of kind map, stream or object stays encoded, so that a node forwards
// it byte for byte, and spends on it no more memory than its size.
type body struct {
	kind   Kind
	text   string
	data   []byte // the bytes, or one valid msgpack value
	nested int    // values inside data's arrays and maps
	err    error  // what is wrong with the arguments of Map or Stream
}

// Text returns a message whose body is s, which must be UTF-8.
func Text(s string) *Message { return &Message{body: body{kind: KindText, text: s}} }

// Bytes returns a message whose body is b itself, not a copy.
func Bytes(b []byte) *Message { return &Message{body: body{kind: KindBytes, data: b}} }

// Map returns a message whose body is a copy of entries. If one cannot be
// encoded, [Marshal] says so.
func Map(entries map[string]Value) *Message {
	w := newWriter(nil)
	w.mapHeader(len(entries))
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		w.string(name)
		w.value(entries[name])
	}
	return &Message{body: encodedBody(KindMap, w)}
}

// Stream returns a message whose body is values, in order. If one cannot be
// encoded, [Marshal] says so.
func Stream(values ...Value) *Message {
	w := newWriter(nil)
	w.arrayHeader(len(values))
	for _, v := range values {
		w.value(v)
	}
	return &Message{body: encodedBody(KindStream, w)}
}

// encodedBody finishes w, and puts its output through a receiver's checks.
func encodedBody(kind Kind, w *writer) body {
	err := w.err
	r := reader{data: w.finish()}
	if err == nil {
		err = r.validate(bodyLevel, kind == KindObject)
	}
	if err == nil {
		err = r.end()
	}
	if err != nil {
		return body{kind: kind, err: at("body", err)}
	}
	return body{kind: kind, data: r.data, nested: r.nested}
}

// Kind returns the kind of m's body. Each kind has a getter, which fails with
// [ErrConversion] on the others.
func (m *Message) Kind() Kind { return m.body.kind }

// SetBody gives m the body of from, and leaves its headers and properties.
func (m *Message) SetBody(from *Message) { m.body = from.body }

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
	return b.err
}

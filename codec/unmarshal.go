package codec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Unmarshal decodes one envelope. The message shares no memory with data.
// Time and memory grow with len(data), whatever lengths the data claims.
func Unmarshal(data []byte) (*Message, error) {
	m := new(Message)
	if err := UnmarshalInto(data, m); err != nil {
		return nil, err
	}
	return m, nil
}

// UnmarshalInto is like [Unmarshal], but overwrites m and reuses its memory, so
// that a loop does not allocate. After an error m is empty.
//
// UnmarshalInto overwrites the bytes that [Message.Bytes] returned for m's last envelope.
// To keep those bytes, copy them, or [Message.Clone] m. A string that was read from m never
// changes.
func UnmarshalInto(data []byte, m *Message) error {
	body, err := unmarshal(data, m)
	if body != nil {
		m.body.setData(body)
	}
	return err
}

// UnmarshalInPlace is like [UnmarshalInto], but does not copy the body, unless the body is
// text: m refers to the body's bytes in data. So data must not change while m's body is in
// use.
func UnmarshalInPlace(data []byte, m *Message) error {
	body, err := unmarshal(data, m)
	if body != nil {
		m.body.data = slices.Clip(body)
	}
	return err
}

// unmarshal decodes all of an envelope into m, except that it returns the
// body's data, if the kind has any, as a part of the input.
func unmarshal(data []byte, m *Message) (body []byte, err error) {
	if m == nil {
		return nil, errNilMessage
	}
	d := newDecoder(data)
	if !d.recall(m) {
		err = d.decodeHead(m)
	}
	if err == nil {
		body, err = d.body(&m.body)
	}
	d.release()
	if err != nil {
		m.reset()
		return nil, err
	}
	return body, nil
}

// reset empties m, and keeps its memory.
func (m *Message) reset() {
	properties, data := m.properties[:0], m.body.reusable()
	*m = Message{}
	m.properties, m.body.data = properties, data
}

// maxScratch bounds the buffers that pooled encoders and decoders keep.
const maxScratch = 64 << 10

// A decoder checks an envelope and builds its Message in one pass, or turns a
// valid object body into Go values.
type decoder struct {
	reader
	names, texts slab

	memo    memo
	entries []entry // of the head so far

	unknown     []byte // the unknown headers so far
	unknownKeys keySet

	copied string // a small object whole, from which its strings are cut
	spent  uint64 // of an object's memory budget
}

// Decoders are pooled so that their memos and slabs last from one message to the next.
var decoders = sync.Pool{New: func() any {
	return &decoder{names: slab{size: nameSlabSize}, texts: slab{size: textSlabSize}}
}}

func newDecoder(data []byte) *decoder {
	d := decoders.Get().(*decoder)
	d.data, d.pos, d.nested, d.spent = data, 0, 0, 0
	return d
}

func (d *decoder) release() {
	d.data, d.copied = nil, ""
	decoders.Put(d)
}

// decodeHead decodes in full all that precedes the body.
func (d *decoder) decodeHead(m *Message) error {
	m.reset()
	d.pos, d.nested, d.entries = 0, 0, d.entries[:0]
	if err := d.start(); err != nil {
		return err
	}
	if err := d.header(m); err != nil {
		d.unknown, d.unknownKeys = nil, keySet{}
		return at("header", err)
	}
	if err := d.properties(m); err != nil {
		return err
	}
	name, err := d.stringBytes()
	if err != nil {
		return at("body", err)
	}
	kind := slices.Index(kindNames[:], string(name))
	if kind < 0 {
		return at("body", invalid("unknown kind %.40q: use one of %s", name, strings.Join(kindNames[:], ", ")))
	}
	m.body.kind = Kind(kind)
	d.remember(m)
	return nil
}

// start reads up to the header. It checks the version before the array's length, which
// another version may change.
func (d *decoder) start() error {
	const shape = "[1, header, properties, kind, body]"
	typ, elements, err := d.head()
	if err != nil {
		return err
	}
	if typ != TypeArray || elements == 0 {
		return invalid("found %s, expected %s", d.token(typ, elements), shape)
	}
	first := d.reader
	t, err := d.next()
	if err != nil {
		return err
	}
	t = t.whole()
	switch {
	case t.typ != TypeInt:
		// Input that is only nested arrays fails here. Report its depth, which says more
		// than a missing version.
		return cmp.Or(first.validate(bodyLevel, true), invalid("found %s, expected the version", t))
	case t.bits != version:
		return fmt.Errorf("%w %d: this program reads version %d", ErrVersion, int64(t.bits), version)
	case elements != envelopeLen:
		return invalid("found %d elements, expected %s", elements, shape)
	}
	return d.enter(envelopeLen, 1)
}

func (d *decoder) properties(m *Message) error {
	n, err := d.openMap()
	if err != nil {
		return at("properties", err)
	}
	props := m.properties
	if cap(props) < min(n, 64) {
		// In memory a property takes 24 times its smallest size on the wire. So a large
		// count is not trusted, and the slice grows only as the properties arrive.
		props = make([]property, 0, min(n, 64))
	}
	sorted := true
	for i := range n {
		props = append(props, property{})
		p, start := &props[i], d.pos
		if err := d.string(&p.name); err != nil {
			return at("properties", err)
		}
		value := d.pos
		if err := d.propertyValue(&p.value); err != nil {
			return atProperty(p.name, err)
		}
		d.noteEntry(start, value, len(p.name))
		sorted = sorted && (i == 0 || props[i-1].name < p.name)
	}
	if !sorted {
		slices.SortFunc(props, func(a, b property) int { return strings.Compare(a.name, b.name) })
		for i := 1; i < n; i++ {
			if props[i-1].name == props[i].name {
				return atProperty(props[i].name, invalid("repeated key"))
			}
		}
	}
	m.properties = props
	return nil
}

func (d *decoder) propertyValue(v *Value) error {
	if d.peek() == TypeString {
		v.typ, v.bits = TypeString, 0
		return d.string(&v.data)
	}
	typ, n, err := d.head()
	if err != nil {
		return err
	}
	switch typ {
	case TypeBytes:
		*v = Value{typ: typ, data: d.names.cut(d.take(n))}
	case TypeBool, TypeInt, TypeFloat:
		*v = Value{typ: typ, bits: n}
	default:
		return checkProperty(typ)
	}
	return nil
}

// emptyMap is what Skein keeps of a map body that came as an empty array.
var emptyMap = []byte{codeSmallMap}

// body reads the rest of the envelope into b, except that it returns b's data.
func (d *decoder) body(b *body) (data []byte, err error) {
	if rest := d.data[d.pos:]; b.kind == KindBytes && len(rest) >= 2 && rest[0] == codeBytes8 && int(rest[1]) == len(rest)-2 {
		return rest[2:], nil // so small a body would take longer to find than to copy
	}
	start, before := d.pos, d.nested
	switch typ, n, headErr := d.head(); {
	case headErr != nil:
		err = headErr
	case b.kind == KindBytes && typ == TypeBytes:
		data = d.take(n)
	case b.kind == KindText && typ == TypeString:
		if text := d.take(n); validUTF8(text) {
			b.text = d.texts.cut(text)
		} else {
			err = errUTF8
		}
	case b.kind == KindNone && typ == TypeNil:
	case b.kind == KindObject, b.kind == KindStream && typ == TypeArray:
		err = d.validateRest(typ, n, bodyLevel, b.kind == KindObject)
		data = d.data[start:d.pos]
	case b.kind == KindMap && typ == TypeMap:
		err = d.validateMap(n, bodyLevel, false, true)
		data = d.data[start:d.pos]
	case b.kind == KindMap && isMap(typ, n):
		data = emptyMap
	default:
		err = d.unexpected(typ, n, bodyTypes[b.kind])
	}
	if err != nil {
		return nil, at("body", err)
	}
	b.nested = int32(d.nested - before)
	if d.pos < len(d.data) {
		return nil, d.end()
	}
	return data, nil
}

// expect is head for a value that must be of one type.
func (d *decoder) expect(want Type) (uint64, error) {
	typ, n, err := d.head()
	if err == nil && typ != want {
		return 0, d.unexpected(typ, n, want)
	}
	return n, err
}

func (d *decoder) unexpected(typ Type, n uint64, want Type) error {
	return invalid("found %s, expected %s", d.token(typ, n), want)
}

// openMap starts the header or the properties, and returns the entry count.
func (d *decoder) openMap() (int, error) {
	typ, n, err := d.head()
	if err != nil {
		return 0, err
	}
	if !isMap(typ, n) {
		return 0, d.unexpected(typ, n, TypeMap)
	}
	return int(n), d.enter(2*n, bodyLevel)
}

// stringBytes reads a string, and leaves it in the input, unchecked.
func (d *decoder) stringBytes() ([]byte, error) {
	if data, ok := d.word(); ok {
		return data, nil
	}
	n, err := d.expect(TypeString)
	return d.take(n), err
}

func (d *decoder) string(dst *string) (err error) {
	data, ok := d.word()
	if !ok {
		if data, err = d.stringBytes(); err != nil {
			return err
		}
	}
	if !validUTF8(data) {
		return errUTF8
	}
	*dst = d.names.cut(data)
	return nil
}

package codec

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// sharedLen is how much of an envelope is copied as one string, from which the
// strings that lie in it are cut. A small message thus costs one allocation
// for all of them, and yet keeping an ID does not keep a large body alive.
const sharedLen = 512

// A decoder checks an envelope and builds its Message in one pass.
type decoder struct {
	reader
	shared string
}

// Unmarshal decodes one envelope. The message shares no memory with data.
// Time and memory grow with len(data), whatever lengths the data claims.
func Unmarshal(data []byte) (*Message, error) {
	d := decoder{reader: reader{data: data}}
	if err := d.start(); err != nil {
		return nil, err
	}
	d.shared = string(data[:min(len(data), sharedLen)])
	m := new(Message)
	if err := d.header(m); err != nil {
		return nil, at("header", err)
	}
	if err := d.properties(m); err != nil {
		return nil, err
	}
	if err := d.body(&m.body); err != nil {
		return nil, at("body", err)
	}
	if err := d.end(); err != nil {
		return nil, err
	}
	return m, nil
}

// start reads up to the header. The version is judged before the array's
// length, which another version may change.
func (d *decoder) start() error {
	array, err := d.next()
	if err != nil {
		return err
	}
	if array.typ != TypeArray || array.len() == 0 {
		return invalid("found %s, expected [1, header, properties, kind, body]", array)
	}
	v, err := d.next()
	if err != nil {
		return err
	}
	switch v = v.whole(); {
	case v.typ != TypeInt:
		// Endless nesting shows up here, and should be called by its name.
		if err := d.validateContents(v, bodyLevel, true); err != nil {
			return err
		}
		return invalid("found %s, expected the version", v)
	case v.bits != version:
		return fmt.Errorf("%w %d: this program reads version %d", ErrVersion, int64(v.bits), version)
	case array.len() != envelopeLen:
		return invalid("found %d elements, expected [1, header, properties, kind, body]", array.len())
	}
	return d.enter(array, 1)
}

func (d *decoder) properties(m *Message) error {
	n, err := d.openMap()
	if err != nil {
		return at("properties", err)
	}
	if n == 0 {
		return nil
	}
	// A property takes 24 times the least that it can take on the wire, so a
	// large count is believed only as the properties arrive.
	props := make([]property, 0, min(n, 64))
	sorted := true
	for i := range n {
		var p property
		if err := d.string(&p.name); err != nil {
			return at("properties", err)
		}
		if p.value, err = d.propertyValue(); err != nil {
			return atProperty(p.name, err)
		}
		sorted = sorted && (i == 0 || props[i-1].name < p.name)
		props = append(props, p)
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

func (d *decoder) propertyValue() (Value, error) {
	t, err := d.next()
	if err != nil {
		return Value{}, err
	}
	if t.typ == TypeString && !utf8.Valid(t.data) {
		return Value{}, errUTF8
	}
	return Value{typ: t.typ, bits: t.bits, data: d.keep(t)}, checkProperty(t.typ)
}

func (d *decoder) body(b *body) error {
	name, err := d.expect(TypeString)
	if err != nil {
		return err
	}
	kind := slices.IndexFunc(kindNames[:], func(s string) bool { return s == string(name.data) })
	if kind < 0 {
		return invalid("unknown kind %.40q: use one of %s", name.data, strings.Join(kindNames[:], ", "))
	}
	b.kind = Kind(kind)

	start, before := d.pos, d.nested
	var t token
	switch b.kind {
	case KindNone:
		_, err = d.expect(TypeNil)
		return err
	case KindText:
		return d.string(&b.text)
	case KindBytes:
		t, err = d.expect(TypeBytes)
		b.data = bytes.Clone(t.data)
		return err
	case KindMap:
		if t, err = d.expect(TypeMap); err == nil {
			err = d.validateMap(t, bodyLevel, false, true)
		}
	case KindStream:
		if t, err = d.expect(TypeArray); err == nil {
			err = d.validateContents(t, bodyLevel, false)
		}
	case KindObject:
		err = d.validate(bodyLevel, true)
	}
	if err != nil {
		return err
	}
	b.data, b.nested = bytes.Clone(d.data[start:d.pos]), d.nested-before
	return nil
}

func (d *decoder) expect(want Type) (token, error) {
	t, err := d.next()
	if err == nil && t.typ != want {
		return token{}, invalid("found %s, expected %s", t, want)
	}
	return t, err
}

// openMap starts the header or the properties, and returns the entry count.
func (d *decoder) openMap() (int, error) {
	t, err := d.expect(TypeMap)
	if err != nil {
		return 0, err
	}
	return t.len(), d.enter(t, bodyLevel)
}

func (d *decoder) string(dst *string) error {
	t, err := d.expect(TypeString)
	if err != nil {
		return err
	}
	if !utf8.Valid(t.data) {
		return errUTF8
	}
	*dst = d.keep(t)
	return nil
}

// keep returns the data of t, the token just read, detached from the input.
func (d *decoder) keep(t token) string {
	if d.pos <= len(d.shared) {
		return d.shared[d.pos-len(t.data) : d.pos]
	}
	return string(t.data)
}

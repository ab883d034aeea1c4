package released

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	const shape = "[1, header, properties, kind, body]"
	typ, elements, err := d.head()
	if err != nil {
		return err
	}
	if typ != TypeArray || elements == 0 {
		return invalid("found %s, expected %s", d.token(typ, elements), shape)
	}
	typ, n, err := d.head()
	if err != nil {
		return err
	}
	if typ != TypeInt {
		t := d.token(typ, n).whole()
		if t.typ != TypeInt {
			// Endless nesting shows up here, and should be called by its name.
			return cmp.Or(d.validateContents(t, bodyLevel, true), invalid("found %s, expected the version", t))
		}
		n = t.bits
	}
	switch {
	case n != version:
		return fmt.Errorf("%w %d: this program reads version %d", ErrVersion, int64(n), version)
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
	if n == 0 {
		return nil
	}
	// A property takes 24 times the least that it can take on the wire, so a
	// large count is believed only as the properties arrive.
	props := make([]property, 0, min(n, 64))
	sorted := true
	for i := range n {
		props = append(props, property{})
		p := &props[i]
		if err := d.string(&p.name); err != nil {
			return at("properties", err)
		}
		if err := d.propertyValue(&p.value); err != nil {
			return atProperty(p.name, err)
		}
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
	typ, n, err := d.head()
	if err != nil {
		return err
	}
	switch v.typ = typ; typ {
	case TypeString:
		if v.data = d.keep(n); !validUTF8(v.data) {
			return errUTF8
		}
	case TypeBytes:
		v.data = d.keep(n)
	default:
		v.bits = n
	}
	return checkProperty(typ)
}

func (d *decoder) body(b *body) error {
	n, err := d.expect(TypeString)
	if err != nil {
		return err
	}
	name := d.take(n)
	kind := slices.IndexFunc(kindNames[:], func(s string) bool { return s == string(name) })
	if kind < 0 {
		return invalid("unknown kind %.40q: use one of %s", name, strings.Join(kindNames[:], ", "))
	}
	b.kind = Kind(kind)

	start, before := d.pos, d.nested
	switch b.kind {
	case KindNone:
		_, err = d.expect(TypeNil)
		return err
	case KindText:
		return d.string(&b.text)
	case KindBytes:
		n, err = d.expect(TypeBytes)
		b.data = bytes.Clone(d.take(n))
		return err
	case KindMap:
		if n, err = d.expect(TypeMap); err == nil {
			err = d.validateMap(d.token(TypeMap, n), bodyLevel, false, true)
		}
	case KindStream:
		if n, err = d.expect(TypeArray); err == nil {
			err = d.validateContents(d.token(TypeArray, n), bodyLevel, false)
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
	n, err := d.expect(TypeMap)
	if err != nil {
		return 0, err
	}
	return int(n), d.enter(2*n, bodyLevel)
}

func (d *decoder) string(dst *string) error {
	typ, n, err := d.head()
	if err != nil {
		return err
	}
	if typ != TypeString {
		return d.unexpected(typ, n, TypeString)
	}
	if *dst = d.keep(n); !validUTF8(*dst) {
		return errUTF8
	}
	return nil
}

// keep is take for data that must outlive the input.
func (d *decoder) keep(n uint64) string {
	start := d.pos
	if d.pos += int(n); d.pos <= len(d.shared) {
		return d.shared[start:d.pos]
	}
	return string(d.data[start:d.pos])
}

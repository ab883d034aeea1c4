package codec

// This file writes and reads the types that have their own encoding methods: those of
// vmihailenco/msgpack, or those of package encoding. Most of the calls go through the
// msgpack library, so that a type that is registered with the library as an extension is
// still written as an extension.

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
)

// methods says which of its own methods a type is written and read with.
type methods struct {
	marshalerChoice
	wrapped *field // the embedded value that the methods are inherited from, if that is all

	readsMsgpack, readsBinary, readsText bool
	// readsPart says that the type inherits its msgpack decoder from an embedded field, so
	// the decoder reads only that field, and not the form in which the whole type is
	// written.
	readsPart bool
}

// methodsOf returns nil for a type that has no encoding or decoding method. p.fields must
// already be set.
func methodsOf(p *plan) *methods {
	t := p.typ
	if t == timeType || p.shape == shapePointer || p.shape == shapeInterface {
		return nil
	}
	has := reflect.PointerTo(t).Implements
	m := methods{
		readsMsgpack: has(decodeMsgpack.iface) || has(unmarshalMsgpack.iface),
		readsBinary:  has(reflect.TypeFor[encoding.BinaryUnmarshaler]()),
		readsText:    has(reflect.TypeFor[encoding.TextUnmarshaler]()),
	}
	m.marshalerChoice = chooseMarshaler(t, p.fields)
	if m == (methods{}) {
		return nil
	}
	if m.marshaler != nil && !m.marshaler.declaredBy(t) {
		m.wrapped = wrappedIn(p.fields)
	}
	if m.readsMsgpack && !decodeMsgpack.declaredBy(t) && !unmarshalMsgpack.declaredBy(t) {
		writtenByFields := m.marshaler == nil && (m.passedOver || t.NumField() > 1)
		m.readsPart = writtenByFields || m.passedOver && m.marshaler != nil && !m.marshaler.writesMsgpack()
	}
	return &m
}

// byMethod appends v by calling v's own method, and validates the result.
func (e *encoder) byMethod(m *methods, v reflect.Value, level int) error {
	v = addressable(v)
	if m.wrapped != nil {
		if inner, ok := m.wrapped.in(v); !ok || inner.Kind() == reflect.Pointer && inner.IsNil() {
			e.out = append(e.out, codeNil) // the inherited method would panic
			return nil
		}
	}
	if m.passedOver {
		v = reflect.ValueOf(m.marshaler.alone(v.Addr().Interface()))
	}
	start, out := len(e.out), appender(e.out)
	library := msgpack.GetEncoder()
	library.Reset(&out)
	err := library.EncodeValue(v)
	msgpack.PutEncoder(library)
	if err != nil {
		return err
	}
	e.out = out
	if m.marshaler == marshalText {
		// The library writes text as bytes, and a nil result as nil.
		r := reader{data: e.out, pos: start}
		t := r.nextValid()
		if t.typ == TypeBytes && validUTF8(t.data) || t.typ == TypeNil && !isNil(v) {
			// A string's head is no longer than that of bytes, so it leaves the text whole.
			e.out = append(appendStringHead(e.out[:start], len(t.data)), t.data...)
		}
	}
	return e.validateFrom(start, level)
}

func isNil(v reflect.Value) bool {
	return (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.IsNil()
}

// An appender is the library encoder's destination.
type appender []byte

func (a *appender) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}

func (a *appender) WriteByte(c byte) error {
	*a = append(*a, c)
	return nil
}

// byMethod decodes a value with one of v's own methods, if a method reads that sort of
// value, and reports whether it did. The value's first token, t, was read at the offset
// start.
func (d *decoder) byMethod(p *plan, t token, start int, v reflect.Value) (done bool, err error) {
	m := p.methods
	if m.wrapped != nil {
		inner, err := d.reach(v, m.wrapped)
		if err == nil && t.isTime() && pointee(m.wrapped.typ) == timeType {
			d.pos = start
			return true, d.value(m.wrapped.plan, inner)
		}
		if err == nil && inner.Kind() == reflect.Pointer {
			err = d.allocate(inner)
		}
		if err != nil {
			return true, err
		}
	}
	own, textual := v.Addr().Interface(), t.typ == TypeString || t.typ == TypeBytes
	switch {
	case m.marshaler == nil && (m.passedOver || m.readsPart) && d.isWrittenByFields(p, t):
		return false, nil
	case m.readsMsgpack && (!m.readsPart || m.marshaler == nil || !textual):
		return true, d.byLibrary(p, t, start, v)
	case !m.readsText && !m.readsBinary:
		return false, nil
	case textual && m.readsText && (t.typ == TypeString || !m.readsBinary):
		err := callOwn(p, func() error { return own.(encoding.TextUnmarshaler).UnmarshalText(bytes.Clone(t.data)) })
		if err != nil && len(t.data) == 0 && zeroIsWrittenAs(codeWord, p, v) {
			return true, nil
		}
		return true, err
	case textual:
		return true, callOwn(p, func() error { return own.(encoding.BinaryUnmarshaler).UnmarshalBinary(bytes.Clone(t.data)) })
	case t.typ != typeExtension && m.marshaler != marshalText && m.marshaler != marshalBinary:
		return false, nil // the type reads text or bytes, but is not written as either
	case d.byLibrary(p, t, start, v) != nil: // only a registered function could read it
		return true, unconvertible("%s to %s", t, p.typ)
	}
	return true, nil
}

func (d *decoder) byLibrary(p *plan, t token, start int, v reflect.Value) error {
	d.skipContents(t)
	return callOwn(p, func() error {
		return msgpack.NewDecoder(bytes.NewReader(d.data[start:d.pos])).DecodeValue(v)
	})
}

// isWrittenByFields reports whether t starts a map of a struct's fields. Skein's first
// release wrote a struct with its inherited method, if it had one. That method may have
// written a map too, but not a map with the embedded field's name as a key.
func (d *decoder) isWrittenByFields(p *plan, t token) bool {
	if t.typ != TypeMap || !p.methods.passedOver || !p.methods.readsMsgpack {
		return isMap(t.typ, t.bits)
	}
	ahead := d.reader
	for range t.len() {
		if i, ok := p.byName[string(ahead.nextValid().data)]; ok && p.fields[i].embedded {
			return true
		}
		ahead.skipContents(ahead.nextValid())
	}
	return !slices.ContainsFunc(p.fields, func(f field) bool { return f.embedded && !f.optional })
}

// nilByMethod decodes nil into a type that encodes itself, and reports whether nil stands
// for a value of that type. It tries the value that the type's own decoder makes of nil,
// and then the zero value. A value counts only if it is written as nil in turn.
func nilByMethod(p *plan, v reflect.Value) bool {
	err := callOwn(p, func() error {
		switch own := v.Addr().Interface().(type) {
		case msgpack.CustomDecoder:
			return own.DecodeMsgpack(msgpack.NewDecoder(bytes.NewReader([]byte{codeNil})))
		case msgpack.Unmarshaler:
			return own.UnmarshalMsgpack([]byte{codeNil})
		case encoding.BinaryUnmarshaler:
			return own.UnmarshalBinary(nil)
		}
		return nil
	})
	return err == nil && isWrittenAs(codeNil, p, v) || zeroIsWrittenAs(codeNil, p, v)
}

// zeroIsWrittenAs sets v to its zero value, and then calls isWrittenAs.
func zeroIsWrittenAs(code byte, p *plan, v reflect.Value) bool {
	v.SetZero()
	return isWrittenAs(code, p, v)
}

// isWrittenAs reports whether v's own method writes v as the single byte code.
func isWrittenAs(code byte, p *plan, v reflect.Value) bool {
	var e encoder
	return p.methods.marshaler != nil &&
		callOwn(p, func() error { return e.byMethod(p.methods, v, bodyLevel) }) == nil && e.out[0] == code
}

// callOwn runs a type's own decoder on input from a peer, and turns a panic into an error.
// The decoder may call the msgpack library, which panics on some valid input.
func callOwn(p *plan, decode func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = unconvertible("to %s: its decoder panicked: %v", p.typ, cause)
		}
	}()
	if err := decode(); err != nil {
		return fmt.Errorf("%w to %s: %w", ErrConversion, p.typ, err)
	}
	return nil
}

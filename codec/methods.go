package codec

// This file writes and reads the types that have methods for that: those of
// vmihailenco/msgpack, or those of package encoding. The library makes most of
// the calls, so that a type registered with it as an extension stays one.

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"
)

// methods says which of its own methods a type is written and read with.
type methods struct {
	marshaler  *marshaler // nil if the type is written by its shape
	passedOver bool       // an inherited method; see chooseMarshaler

	readsMsgpack, readsBinary, readsText bool
}

// methodsOf returns nil for a type that has no such method.
func methodsOf(t reflect.Type) *methods {
	if t == timeType {
		return nil
	}
	var fields []field
	if shapeOf(t) == shapeStruct {
		fields = fieldsOf(t, nil, nil)
	}
	has := reflect.PointerTo(t).Implements
	m := methods{
		readsMsgpack: has(reflect.TypeFor[msgpack.CustomDecoder]()) || has(reflect.TypeFor[msgpack.Unmarshaler]()),
		readsBinary:  has(reflect.TypeFor[encoding.BinaryUnmarshaler]()),
		readsText:    has(reflect.TypeFor[encoding.TextUnmarshaler]()),
	}
	if t.Kind() != reflect.Pointer && t.Kind() != reflect.Interface {
		m.marshaler, m.passedOver = chooseMarshaler(t, fields)
	}
	if m == (methods{}) {
		return nil
	}
	return &m
}

// byMethod has v's own method append it, and checks the result.
func (e *encoder) byMethod(m *methods, v reflect.Value, level int) error {
	v = addressable(v)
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

// byMethod decodes the value that starts with t, at start, if that is for one of
// v's own methods, and reports whether it was.
func (d *decoder) byMethod(p *plan, t token, start int, v reflect.Value) (done bool, err error) {
	m := p.methods
	switch {
	case m.passedOver && m.marshaler == nil && d.isWrittenByFields(p, t):
		return false, nil
	case m.readsMsgpack:
	case m.readsText && t.typ == TypeString:
		return true, callDecoder(p, func() error {
			return v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText(bytes.Clone(t.data))
		})
	case !m.readsText && !m.readsBinary:
		return false, nil
	case t.typ != TypeString && t.typ != TypeBytes && t.typ != typeExtension && m.marshaler != marshalText && m.marshaler != marshalBinary:
		return false, nil // the type reads text or bytes, but is not written as either
	}
	d.skipContents(t)
	return true, callDecoder(p, func() error {
		return msgpack.NewDecoder(bytes.NewReader(d.data[start:d.pos])).DecodeValue(v)
	})
}

// isWrittenByFields reports whether t starts the map of a struct's fields. The
// first release wrote such a struct by its inherited method, whose result may be
// a map too, but has no key that is the name of the embedded field.
func (d *decoder) isWrittenByFields(p *plan, t token) bool {
	if t.typ != TypeMap || !p.methods.readsMsgpack {
		return isMap(t.typ, t.bits)
	}
	ahead, known := d.reader, true
	for range t.len() {
		i, ok := p.byName[string(ahead.nextValid().data)]
		if ok && p.fields[i].embedded {
			return true
		}
		known = known && ok
		ahead.skipContents(ahead.nextValid())
	}
	return known // the embedded field may be omitted
}

// nilByMethod decodes nil into a type that encodes itself, and reports whether
// nil stands for a value of that type: one that its own decoder makes of nil, or
// else its zero value, if that value is written as nil.
func nilByMethod(p *plan, v reflect.Value) bool {
	isWrittenAsNil := func() error {
		var e encoder
		if e.byMethod(p.methods, v, bodyLevel) != nil || e.out[0] != codeNil {
			return ErrConversion
		}
		return nil
	}
	decode := func() error {
		switch own := v.Addr().Interface().(type) {
		case msgpack.CustomDecoder:
			return own.DecodeMsgpack(msgpack.NewDecoder(bytes.NewReader([]byte{codeNil})))
		case msgpack.Unmarshaler:
			return own.UnmarshalMsgpack([]byte{codeNil})
		case encoding.BinaryUnmarshaler:
			return own.UnmarshalBinary(nil)
		}
		return nil
	}
	if callDecoder(p, decode) == nil && callDecoder(p, isWrittenAsNil) == nil {
		return true
	}
	v.SetZero()
	return callDecoder(p, isWrittenAsNil) == nil
}

// callDecoder runs a type's own code on input from a peer. That code may call
// back into the library's decoder, which panics on some valid input.
func callDecoder(p *plan, decode func() error) (err error) {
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

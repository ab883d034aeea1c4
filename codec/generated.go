package codec

// This file uses the methods that tinylib/msgp generates.
//
// Skein's first release ignored those methods, and they may encode a type differently: with
// other keys, an array in place of a map, or an empty slice in place of nil. A program of
// the first release would then lose fields silently, and so would a new program that read
// stored messages. So the methods replace the plan only for a struct of scalars, and only
// if they agree with the plan on sample values.

import (
	"bytes"
	"cmp"
	"reflect"
	"strings"
)

type msgpMethods interface {
	MarshalMsg(dst []byte) ([]byte, error)
	UnmarshalMsg(data []byte) (rest []byte, err error)
}

var marshalMsg = &method{
	iface: reflect.TypeFor[msgpMethods](),
	find:  func(t reflect.Type) (reflect.Method, bool) { return t.MethodByName("MarshalMsg") },
}

// generated says what a struct's msgp methods are used for.
type generated struct {
	// always says that the methods both write and read the struct. Otherwise UnmarshalMsg
	// is given only input that MarshalMsg must have written, in some other program: an
	// array, or a map that has one of ownKeys.
	always  bool
	ownKeys map[string]bool // the names in `msg` tags that the plan does not know
}

// generatedOf returns nil unless p is the plan of a struct that declares the methods. All
// other fields of p must already be set.
func generatedOf(p *plan) *generated {
	if p.shape != shapeStruct || !marshalMsg.declaredBy(p.typ) {
		return nil
	}
	g, sameKeys := &generated{ownKeys: make(map[string]bool)}, true
	for f := range p.typ.Fields() {
		theirs, _, _ := strings.Cut(f.Tag.Get("msg"), ",")
		ours, _, _ := strings.Cut(f.Tag.Get("msgpack"), ",")
		if _, tagged := f.Tag.Lookup("msg"); !tagged || cmp.Or(theirs, f.Name) == cmp.Or(ours, f.Name) {
			continue
		}
		sameKeys = false
		theirs = cmp.Or(theirs, f.Name)
		if _, known := p.byName[theirs]; !known && theirs != "-" {
			g.ownKeys[theirs] = true
		}
	}
	opaque := len(p.fields) == 0 // only the methods can reach its value
	g.always = opaque || sameKeys && hasOnlyScalars(p) && agrees(p, sample(p, new(int))) && agrees(p, reflect.New(p.typ).Elem())
	return g
}

// hasOnlyScalars reports whether each field of a struct is a string, a bool or a
// number with no methods, or a struct whose generated methods are always used.
func hasOnlyScalars(p *plan) bool {
	for _, f := range p.fields {
		switch f.plan.plainShape {
		case shapeString, shapeBool, shapeInt, shapeUint, shapeFloat32, shapeFloat64:
		default:
			if g := f.plan.generated; g == nil || !g.always || len(f.plan.fields) == 0 {
				return false
			}
		}
		if len(f.index) > 1 {
			return false // msgp does not flatten an embedded struct
		}
	}
	return true
}

// sample returns a value of p's struct of scalars, in which each field differs from the
// other fields and from zero. *n is the counter from which the fields get their values.
func sample(p *plan, n *int) reflect.Value {
	v := reflect.New(p.typ).Elem()
	*n = *n%100 + 1
	switch p.shape {
	case shapeStruct:
		for _, f := range p.fields {
			v.Field(f.index[0]).Set(sample(f.plan, n))
		}
	case shapeString:
		v.SetString(strings.Repeat("s", *n))
	case shapeBool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(*n).Convert(p.typ))
	}
	return v
}

// agrees reports whether the plan reads what MarshalMsg writes for v, and UnmarshalMsg
// reads what the plan writes. p must not use the methods yet.
func agrees(p *plan, v reflect.Value) bool {
	want := writeByPlan(p, v)
	byPlan, byMethod := reflect.New(p.typ).Elem(), reflect.New(p.typ).Elem()
	err := callOwn(p, func() error {
		var e encoder
		if err := e.byGenerated(v, bodyLevel); err != nil {
			return err
		}
		d := decoder{reader: reader{data: e.out}}
		_, err := msgpMethodsOf(byMethod).UnmarshalMsg(bytes.Clone(want))
		return cmp.Or(err, d.value(p, byPlan))
	})
	return err == nil && want != nil && bytes.Equal(want, writeByPlan(p, byPlan)) && bytes.Equal(want, writeByPlan(p, byMethod))
}

// writeByPlan returns nil if v cannot be written.
func writeByPlan(p *plan, v reflect.Value) []byte {
	var e encoder
	if e.value(p, v, bodyLevel) != nil {
		return nil
	}
	return e.out
}

func msgpMethodsOf(v reflect.Value) msgpMethods {
	return addressable(v).Addr().Interface().(msgpMethods)
}

// byGenerated has MarshalMsg append v, and checks the result.
func (e *encoder) byGenerated(v reflect.Value, level int) error {
	// The method gets only the spare capacity, so it cannot spoil what is written.
	start := len(e.out)
	data, err := msgpMethodsOf(v).MarshalMsg(e.out[start:])
	if err != nil {
		return err
	}
	e.out = append(e.out, data...)
	return e.validateFrom(start, level)
}

// byGenerated decodes a value with UnmarshalMsg, and reports whether it did. The value's
// first token, t, was read at the offset start. If done is false, the caller decodes the
// value by the plan, which also explains what is wrong with a bad value.
func (d *decoder) byGenerated(p *plan, t token, start int, v reflect.Value) (done bool, err error) {
	g, end := p.generated, d.reader
	if !g.always && !g.wrote(t, d.reader) {
		return false, nil
	}
	values := end.skipContents(t)
	if !g.always { // the method has no budget of its own, so allow for the worst
		if err := d.spend(values, largestElement(p, map[*plan]bool{})); err != nil {
			return true, err
		}
	}
	err = callOwn(p, func() error {
		// The method gets a copy, since it may keep parts of its input.
		_, err := msgpMethodsOf(v).UnmarshalMsg(bytes.Clone(d.data[start:end.pos]))
		return err
	})
	if err != nil && g.always {
		v.SetZero()
		return false, nil
	}
	d.pos = end.pos
	return true, err
}

// wrote reports whether a value has the form that MarshalMsg writes, and not the form that
// the plan writes. t is the value's first token, and r is positioned after t.
func (g *generated) wrote(t token, r reader) bool {
	if t.typ != TypeMap {
		return t.typ == TypeArray && t.len() > 0
	}
	if len(g.ownKeys) == 0 {
		return false
	}
	for range t.len() {
		if g.ownKeys[string(r.nextValid().data)] {
			return true
		}
		r.skipContents(r.nextValid())
	}
	return false
}

// largestElement returns the size of the largest element of any slice, map or pointer
// inside p's type.
func largestElement(p *plan, seen map[*plan]bool) (size uintptr) {
	if p == nil || seen[p] {
		return 0
	}
	seen[p] = true
	if p.elem != nil {
		size = max(p.elem.typ.Size(), largestElement(p.elem, seen))
	}
	for _, f := range p.fields {
		size = max(size, largestElement(f.plan, seen))
	}
	return size
}

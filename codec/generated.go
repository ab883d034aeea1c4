package codec

// This file uses the methods that tinylib/msgp generates.
//
// The first release ignored them, and they may give a type another form: other
// keys, an array in place of a map, another extension for a time. A program of
// that release would then lose fields silently, and so would a new one that read
// what was stored. So each method is tried once on sample values, and is used
// only if it agrees with the type's plan.

import (
	"bytes"
	"reflect"
	"sync"
	"time"
)

type msgpMethods interface {
	MarshalMsg(dst []byte) ([]byte, error)
	UnmarshalMsg(data []byte) (rest []byte, err error)
}

var marshalMsg = &marshaler{
	iface: reflect.TypeFor[msgpMethods](),
	find:  func(t reflect.Type) (reflect.Method, bool) { return t.MethodByName("MarshalMsg") },
}

// generated says what a type's msgp methods are used for.
type generated struct {
	tried         sync.Once
	writes, reads bool
	// ownKeys are those that MarshalMsg writes and the plan does not know. A map
	// that has one was written by that method, in some other program.
	ownKeys map[string]bool
	largest uintptr // as in sampler
}

// generatedOf returns nil unless t declares the methods.
func generatedOf(t reflect.Type) *generated {
	if !reflect.PointerTo(t).Implements(marshalMsg.iface) || !marshalMsg.declaredBy(t) {
		return nil
	}
	return &generated{ownKeys: make(map[string]bool)}
}

// try finds out what p's methods can be used for, the first time that it is called.
func (g *generated) try(p *plan) *generated {
	g.tried.Do(func() {
		if p.shape == shapeNone || p.shape == shapeStruct && len(p.fields) == 0 {
			g.writes, g.reads = true, true // only the methods can reach the value
			return
		}
		defer func() { _ = recover() }() // a method that panics on a sample is not used
		full, empty := sampler{length: 1}, sampler{length: 0}
		sample := full.make(p)
		g.largest = full.largest
		g.writes = g.tryWriting(p, sample) && g.tryWriting(p, reflect.New(p.typ).Elem())
		g.reads = !full.inexact && readsBack(p, sample) && readsBack(p, empty.make(p))
	})
	return g
}

// tryWriting reports whether the plan reads what MarshalMsg writes of sample.
func (g *generated) tryWriting(p *plan, sample reflect.Value) bool {
	data, err := methodsOfMsgp(sample).MarshalMsg(nil)
	if r := (reader{data: data}); err != nil || r.validate(bodyLevel, true) != nil {
		return false
	}
	r := reader{data: data}
	if t := r.nextValid(); t.typ == TypeMap && p.shape == shapeStruct {
		for range t.len() {
			key := string(r.nextValid().data)
			_, known := p.byName[key]
			g.ownKeys[key] = !known
			r.skipContents(r.nextValid())
		}
	}
	d, got := decoder{reader: reader{data: data}, ignoreGenerated: true}, reflect.New(p.typ).Elem()
	return d.value(p, got) == nil && sameByPlan(p, got, sample)
}

// readsBack reports whether UnmarshalMsg reads what the plan writes of sample.
func readsBack(p *plan, sample reflect.Value) bool {
	got := reflect.New(p.typ).Elem()
	_, err := methodsOfMsgp(got).UnmarshalMsg(writeByPlan(p, sample))
	return err == nil && sameByPlan(p, got, sample)
}

func sameByPlan(p *plan, a, b reflect.Value) bool {
	data := writeByPlan(p, a)
	return data != nil && bytes.Equal(data, writeByPlan(p, b))
}

// writeByPlan returns nil if v cannot be written.
func writeByPlan(p *plan, v reflect.Value) []byte {
	e := encoder{ignoreGenerated: true}
	if e.value(p, v, bodyLevel) != nil {
		return nil
	}
	return e.out
}

func methodsOfMsgp(v reflect.Value) msgpMethods {
	return addressable(v).Addr().Interface().(msgpMethods)
}

// byGenerated has MarshalMsg append v, and checks the result.
func (e *encoder) byGenerated(v reflect.Value, level int) error {
	// The method gets only the spare capacity, so it cannot spoil what is written.
	start := len(e.out)
	data, err := methodsOfMsgp(v).MarshalMsg(e.out[start:])
	if err != nil {
		return err
	}
	e.out = append(e.out, data...)
	return e.validateFrom(start, level)
}

// byGenerated has UnmarshalMsg decode the value that starts with t, at start, and
// reports whether it did. If not, the plan decodes the value, or names its fault.
func (d *decoder) byGenerated(p *plan, t token, start int, v reflect.Value) (done bool, err error) {
	g := p.generated.try(p)
	if !g.reads && !g.wrote(p, t, d.reader) {
		return false, nil
	}
	// The method has no budget of its own, so allow for the worst.
	end := d.reader
	if err := d.spend(end.skipContents(t), g.largest); err != nil {
		return true, err
	}
	err = callDecoder(p, func() error {
		// The method may be one that keeps parts of its input.
		_, err := methodsOfMsgp(v).UnmarshalMsg(bytes.Clone(d.data[start:end.pos]))
		return err
	})
	switch {
	case err == nil:
		d.pos = end.pos
		return true, nil
	case !g.reads && t.typ == TypeMap: // the plan would skip the keys that it does not know
		return true, err
	}
	v.SetZero()
	return false, nil
}

// wrote reports whether the value that starts with t, and goes on in r, has the
// form of MarshalMsg and not that of the plan.
func (g *generated) wrote(p *plan, t token, r reader) bool {
	if !isMap(t.typ, t.bits) {
		return p.shape == shapeStruct
	}
	for range t.len() {
		if g.ownKeys[string(r.nextValid().data)] {
			return true
		}
		r.skipContents(r.nextValid())
	}
	return false
}

// A sampler makes a value in which no part is zero.
type sampler struct {
	length int // of each slice and map
	open   map[*plan]bool
	// inexact says that the value has a part which msgp reads otherwise, in a way
	// that writing it again does not show: a time's zone, or an interface's type.
	inexact bool
	largest uintptr // the most that a slice, a map or a pointer takes for one value
}

func (s *sampler) make(p *plan) reflect.Value {
	v := reflect.New(p.typ).Elem()
	if s.open[p] { // the type contains itself
		return v
	}
	if s.open == nil {
		s.open = make(map[*plan]bool)
	}
	s.open[p] = true
	defer delete(s.open, p)

	if p.key != nil {
		s.largest = max(s.largest, p.key.typ.Size()+p.elem.typ.Size())
	} else if p.elem != nil {
		s.largest = max(s.largest, p.elem.typ.Size())
	}
	switch p.shape {
	case shapeBool:
		v.SetBool(true)
	case shapeInt, shapeUint, shapeFloat32, shapeFloat64:
		v.Set(reflect.ValueOf(1).Convert(p.typ))
	case shapeString:
		v.SetString("s")
	case shapeBytes, shapeList:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(p.typ, s.length, s.length))
		}
		for i := range v.Len() {
			v.Index(i).Set(s.make(p.elem))
		}
	case shapeMap:
		if v.Set(reflect.MakeMap(p.typ)); s.length > 0 {
			v.SetMapIndex(s.make(p.key), s.make(p.elem))
		}
	case shapePointer:
		v.Set(s.make(p.elem).Addr().Convert(p.typ))
	case shapeStruct:
		var d decoder
		for i := range p.fields {
			if field, err := d.reach(v, &p.fields[i]); err == nil {
				field.Set(s.make(p.fields[i].plan))
			}
		}
	case shapeTime, shapeInterface:
		s.inexact = true
		if timeType.ConvertibleTo(p.typ) {
			v.Set(reflect.ValueOf(time.Unix(1, 1)).Convert(p.typ))
		}
	}
	return v
}

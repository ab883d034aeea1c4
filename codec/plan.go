package codec

import (
	"reflect"
	"sync"
	"sync/atomic"
	"time"
)

// A plan says how to write and read one Go type. It is compiled once, and does
// not change after that.
type plan struct {
	typ   reflect.Type
	shape shape
	// plainShape is shape if the type has no method of its own, or else shapeNone.
	plainShape shape

	key, elem *plan // of a map; elem also of a pointer, a slice or an array
	layout          // of a struct

	methods   *methods   // nil unless the type encodes or decodes itself
	generated *generated // nil unless it has the methods of tinylib/msgp
}

// A shape is the msgpack form in which a type is written, unless the type has an encoding
// method.
type shape uint8

const (
	shapeNone shape = iota // it cannot be written
	shapeBool
	shapeInt
	shapeUint
	shapeFloat32
	shapeFloat64
	shapeString
	shapeBytes // a slice or an array of bytes
	shapeList  // any other slice or array
	shapeMap
	shapeStruct
	shapePointer
	shapeInterface
	shapeTime
	shapeExtension
)

var (
	timeType      = reflect.TypeFor[time.Time]()
	extensionType = reflect.TypeFor[Extension]()
	valueType     = reflect.TypeFor[Value]()
)

func shapeOf(t reflect.Type) shape {
	switch t.Kind() {
	case reflect.Bool:
		return shapeBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return shapeInt
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return shapeUint
	case reflect.Float32:
		return shapeFloat32
	case reflect.Float64:
		return shapeFloat64
	case reflect.String:
		return shapeString
	case reflect.Slice, reflect.Array:
		if t.Elem().Kind() == reflect.Uint8 {
			return shapeBytes
		}
		return shapeList
	case reflect.Map:
		return shapeMap
	case reflect.Pointer:
		return shapePointer
	case reflect.Interface:
		return shapeInterface
	case reflect.Struct:
		switch {
		case t == extensionType:
			return shapeExtension
		case t.ConvertibleTo(timeType): // also a type that is defined as time.Time
			return shapeTime
		case t != valueType: // as a struct, a Value would be an empty map
			return shapeStruct
		}
	}
	return shapeNone
}

var (
	plans sync.Map // reflect.Type to *plan
	// recentPlans is a cache in front of plans, in which a look-up is slow because it
	// hashes an interface.
	recentPlans [256]atomic.Pointer[plan]
)

func planOf(t reflect.Type) *plan {
	// A Type is a pointer to the type's one descriptor.
	recent := &recentPlans[uint64(reflect.ValueOf(t).Pointer())*0x9e3779b97f4a7c15>>56]
	p := recent.Load()
	if p == nil || p.typ != t {
		p = findPlan(t)
		recent.Store(p)
	}
	return p
}

func findPlan(t reflect.Type) *plan {
	if p, ok := plans.Load(t); ok {
		return p.(*plan)
	}
	// Plans refer to each other, so none is shared until all are finished. Two
	// goroutines may compile the same type, and get equal plans.
	begun := compiler{}
	p := begun.compile(t)
	for t, p := range begun {
		plans.LoadOrStore(t, p)
	}
	return p
}

// A compiler holds the plans that it has begun, so that a type may contain itself.
type compiler map[reflect.Type]*plan

func (c compiler) compile(t reflect.Type) *plan {
	if p := c[t]; p != nil {
		return p
	}
	p := &plan{typ: t, shape: shapeOf(t)}
	c[t] = p
	switch p.shape {
	case shapeMap:
		p.key, p.elem = c.compile(t.Key()), c.compile(t.Elem())
	case shapePointer, shapeList, shapeBytes:
		p.elem = c.compile(t.Elem())
	case shapeStruct:
		p.layout = layoutOf(t)
		for i := range p.fields {
			p.fields[i].plan = c.compile(p.fields[i].typ)
		}
		p.markFlat()
	}
	p.methods = methodsOf(p)
	if p.methods == nil {
		p.generated = generatedOf(p)
	}
	if p.methods == nil && p.generated == nil {
		p.plainShape = p.shape
	}
	return p
}

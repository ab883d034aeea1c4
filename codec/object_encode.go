package codec

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// An encoder appends Go values as msgpack, and validates them as a receiver would. The
// msgpack library's encoder is not used, because it overflows the stack on a value that
// contains itself, and writes most maps in random order.
type encoder struct {
	writer
	nested int // values inside the arrays and maps so far
}

// object appends v as an envelope's body.
func (e *encoder) object(v any) error {
	if v == nil {
		e.out = append(e.out, codeNil)
	} else if err := e.value(planOf(reflect.TypeOf(v)), reflect.ValueOf(v), bodyLevel); err != nil {
		return at("body", err)
	}
	return nil
}

// value appends v, whose plan is p.
func (e *encoder) value(p *plan, v reflect.Value, level int) error {
	for hops := 0; p.shape == shapePointer || p.shape == shapeInterface; hops++ {
		v = v.Elem()
		switch {
		case hops > maxDepth:
			return errDepth
		case !v.IsValid():
			e.out = append(e.out, codeNil)
			return nil
		case p.shape == shapePointer:
			p = p.elem
		default:
			p = planOf(v.Type())
		}
	}
	switch {
	case p.methods != nil && p.methods.marshaler != nil:
		return e.byMethod(p.methods, v, level)
	case p.generated != nil && p.generated.always:
		return e.byGenerated(v, level)
	case p.shape == shapeStruct:
		return e.goStruct(p, v, level)
	case isNil(v):
		e.out = append(e.out, codeNil)
		return nil
	}

	switch p.shape {
	case shapeString:
		e.string(v.String())
	case shapeInt:
		e.int(v.Int())
	case shapeUint:
		e.out = appendUint(e.out, v.Uint())
	case shapeBool:
		e.bool(v.Bool())
	case shapeFloat32:
		e.out = appendFloat32(e.out, float32(v.Float()))
	case shapeFloat64:
		e.out = appendFloat64(e.out, v.Float())
	case shapeBytes:
		return e.bytes(v)
	case shapeList:
		return e.list(p, v, level)
	case shapeMap:
		return e.goMap(p, v, level)
	case shapeTime:
		return e.time(v)
	case shapeExtension:
		return e.extension(v, level)
	default:
		if p.typ == valueType {
			return unconvertible("a Value to an object: use its Any method, or Map or Stream")
		}
		return unconvertible("%s to msgpack", p.typ)
	}
	return e.err
}

func (e *encoder) bytes(v reflect.Value) error {
	if err := checkLength(v.Len()); err != nil {
		return err
	}
	if v.Kind() == reflect.Array {
		v = addressable(v)
	}
	e.out = append(appendHead(e.out, msgpcode.Bin8, uint64(v.Len())), v.Bytes()...)
	return nil
}

func (e *encoder) time(v reflect.Value) error {
	if v.Type() != timeType {
		v = v.Convert(timeType)
	}
	t, _ := reflect.TypeAssert[time.Time](v)
	if t.Unix() > maxSeconds {
		return invalid("a timestamp of %d s is out of range", t.Unix())
	}
	e.out = appendTimestamp(e.out, t)
	return nil
}

func (e *encoder) extension(v reflect.Value, level int) error {
	ext, _ := reflect.TypeAssert[Extension](v)
	if err := checkLength(len(ext.Data)); err != nil {
		return err
	}
	start := len(e.out)
	e.out = appendExtension(e.out, ext.Type, ext.Data)
	return e.validateFrom(start, level) // it may claim to be a timestamp
}

// enter accounts for an array or a map, as reader.enter does.
func (e *encoder) enter(children, level int) error {
	if level > maxDepth {
		return errDepth
	}
	if children >= maxValues-e.nested {
		return errValues
	}
	e.nested += children
	return nil
}

// validateFrom validates the value that was written from the offset start, as a receiver
// would.
func (e *encoder) validateFrom(start, level int) error {
	r := reader{data: e.out[start:]}
	if err := r.validate(level, true); err != nil {
		return err
	}
	if err := r.end(); err != nil {
		return err
	}
	return e.enter(r.nested, 0)
}

func (e *encoder) list(p *plan, v reflect.Value, level int) error {
	if err := e.enter(v.Len(), level); err != nil {
		return err
	}
	e.out = appendArrayHead(e.out, v.Len())
	for i := range v.Len() {
		if err := e.value(p.elem, v.Index(i), level+1); err != nil {
			return at(fmt.Sprintf("[%d]", i), err)
		}
	}
	return nil
}

// A mapEntry is a value of a Go map, and where its encoded key lies.
type mapEntry struct {
	start, end int
	value      reflect.Value
}

// goMap writes the entries in the order of their encoded keys.
func (e *encoder) goMap(p *plan, v reflect.Value, level int) error {
	if err := e.enter(2*v.Len(), level); err != nil {
		return err
	}
	e.out = appendMapHead(e.out, v.Len())
	start := len(e.out)
	entries, err := e.mapKeys(p, v, level)
	if err != nil {
		return err
	}
	keys := bytes.Clone(e.out[start:])
	keyOf := func(entry mapEntry) []byte { return keys[entry.start-start : entry.end-start] }
	slices.SortFunc(entries, func(a, b mapEntry) int { return bytes.Compare(keyOf(a), keyOf(b)) })

	e.out = e.out[:start]
	for _, entry := range entries {
		e.out = append(e.out, keyOf(entry)...)
		if err := e.value(p.elem, entry.value, level+1); err != nil {
			r := reader{data: keyOf(entry)}
			return atKey(r.nextValid(), err)
		}
	}
	return nil
}

// mapKeys appends and checks the keys of map v.
func (e *encoder) mapKeys(p *plan, v reflect.Value, level int) ([]mapEntry, error) {
	entries, key := make([]mapEntry, 0, v.Len()), reflect.New(p.key.typ).Elem()
	var seen keySet
	seen.expect(v.Len())
	for iter := v.MapRange(); iter.Next(); {
		start := len(e.out)
		key.SetIterKey(iter)
		if err := e.value(p.key, key, level+1); err != nil {
			return nil, err
		}
		// Keys that differ in Go, such as 1 and int8(1), may be equal on the wire.
		r := reader{data: e.out, pos: start}
		if err := r.validateKey(&seen, true, false); err != nil {
			return nil, err
		}
		entries = append(entries, mapEntry{start, len(e.out), iter.Value()})
	}
	return entries, nil
}

func (e *encoder) goStruct(p *plan, v reflect.Value, level int) error {
	if level > maxDepth {
		return errDepth
	}
	start, before, entries, memory := e.openMap(), e.nested, 0, memoryOf(v)
	for fields := p.fields; ; fields = fields[1:] {
		passed, written := e.flatFields(memory, fields)
		fields, entries = fields[passed:], entries+written
		if len(fields) == 0 {
			break
		}
		f := &fields[0]
		if e.err != nil {
			return at("."+f.name, e.err)
		}
		value, present := f.in(v)
		if !present || f.omitEmpty && isEmpty(value) {
			continue
		}
		entries++
		e.out = append(e.out, f.key...)
		if err := e.value(f.plan, value, level+1); err != nil {
			return at("."+f.name, err)
		}
	}
	e.closeMap(start, entries)
	if p.faulty {
		e.nested = before
		return e.validateFrom(start, level)
	}
	return e.enter(2*entries, level)
}

func isEmpty(v reflect.Value) bool {
	if v.Kind() == reflect.Slice || v.Kind() == reflect.Map {
		return v.Len() == 0
	}
	return v.IsZero()
}

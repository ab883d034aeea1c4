package codec

// A flat field is a string, a bool, an integer or a float64 that is declared directly in
// its struct, has no encoding methods, and has a name of at most 15 bytes. This file is a
// fast path: it writes and reads consecutive flat fields by their offsets, without
// reflection, and reads a body that is a single such value.
//
// Invariant: each function gives exactly the result of the general code, and stops at the
// first field that needs the general code. BenchmarkAppendObject and BenchmarkDecodeObject
// measure the functions.

import (
	"bytes"
	"math"
	"reflect"
)

// markFlat sets the kind and offset of p's flat fields.
func (p *plan) markFlat() {
	for i := range p.fields {
		f := &p.fields[i]
		if p.faulty || len(f.index) > 1 || len(f.key) > len(f.shortKey) || f.typ.Kind() == reflect.Uintptr {
			continue
		}
		switch f.plan.plainShape {
		case shapeString, shapeBool, shapeInt, shapeUint, shapeFloat64:
			declared := p.typ.Field(f.index[0])
			f.kind, f.offset = declared.Type.Kind(), declared.Offset
			copy(f.shortKey[:], f.key)
			f.keyEnds[0], f.keyEnds[1] = ends(f.key)
		}
	}
}

// flatFields writes fields from the first on, until it meets a field that is not flat, or
// an error. It returns how many fields it passed, and how many of those it wrote: the rest
// were empty and omitted.
func (w *writer) flatFields(s structMemory, fields []field) (passed, written int) {
	for ; passed < len(fields); passed++ {
		f := &fields[passed]
		switch f.kind {
		case reflect.Invalid:
			return passed, written
		case reflect.String:
			v := *fieldIn[string](s, f)
			if v == "" && f.omitEmpty {
				continue
			}
			w.fieldKey(f)
			w.string(v)
			if w.err != nil {
				return passed, written
			}
		default:
			bits := f.load(s)
			if f.omitEmpty && (bits == 0 || f.kind == reflect.Float64 && math.Float64frombits(bits) == 0) {
				continue
			}
			w.fieldKey(f)
			switch f.plan.shape {
			case shapeInt:
				w.int(int64(bits))
			case shapeUint:
				w.out = appendUint(w.out, bits)
			case shapeBool:
				w.bool(bits != 0)
			default:
				w.out = appendFloat64(w.out, math.Float64frombits(bits))
			}
		}
		written++
	}
	return passed, written
}

// fieldKey writes the key of a flat field, and may overwrite spare capacity after it.
func (w *writer) fieldKey(f *field) {
	if n := len(w.out); cap(w.out)-n >= len(f.shortKey) {
		*(*[len(f.shortKey)]byte)(w.out[n : n+len(f.shortKey)]) = f.shortKey
		w.out = w.out[:n+len(f.key)]
	} else {
		w.out = append(w.out, f.key...)
	}
}

// load returns a flat field that is not a string, as a token would hold it.
func (f *field) load(s structMemory) uint64 {
	switch f.kind {
	case reflect.Int:
		return uint64(*fieldIn[int](s, f))
	case reflect.Int8:
		return uint64(*fieldIn[int8](s, f))
	case reflect.Int16:
		return uint64(*fieldIn[int16](s, f))
	case reflect.Int32:
		return uint64(*fieldIn[int32](s, f))
	case reflect.Uint:
		return uint64(*fieldIn[uint](s, f))
	case reflect.Uint8, reflect.Bool:
		return uint64(*fieldIn[uint8](s, f))
	case reflect.Uint16:
		return uint64(*fieldIn[uint16](s, f))
	case reflect.Uint32:
		return uint64(*fieldIn[uint32](s, f))
	default: // all the others have 64 bits
		return *fieldIn[uint64](s, f)
	}
}

// store is the reverse of load, and reports false if bits do not fit the field.
func (f *field) store(s structMemory, bits uint64) bool {
	switch f.kind {
	case reflect.Int:
		return storeAs[int](s, f, bits)
	case reflect.Int8:
		return storeAs[int8](s, f, bits)
	case reflect.Int16:
		return storeAs[int16](s, f, bits)
	case reflect.Int32:
		return storeAs[int32](s, f, bits)
	case reflect.Uint:
		return storeAs[uint](s, f, bits)
	case reflect.Uint8, reflect.Bool:
		return storeAs[uint8](s, f, bits)
	case reflect.Uint16:
		return storeAs[uint16](s, f, bits)
	case reflect.Uint32:
		return storeAs[uint32](s, f, bits)
	default:
		return storeAs[uint64](s, f, bits)
	}
}

func storeAs[T int | int8 | int16 | int32 | uint | uint8 | uint16 | uint32 | uint64](s structMemory, f *field, bits uint64) bool {
	*fieldIn[T](s, f) = T(bits)
	return uint64(T(bits)) == bits
}

// flatFields reads fields from the first on, for as long as each field is flat, is the next
// entry of the input, and has a value of the field's own type. It returns how many fields
// it read.
func (d *decoder) flatFields(s structMemory, fields []field) (read int) {
	for ; read < len(fields); read++ {
		f, start := &fields[read], d.pos
		if f.kind == reflect.Invalid || start+len(f.key) > len(d.data) {
			break
		}
		if first, last := ends(d.data[start : start+len(f.key)]); first != f.keyEnds[0] || last != f.keyEnds[1] {
			break
		}
		d.pos += len(f.key)
		if f.kind == reflect.String {
			if data, ok := d.word(); ok && d.pos <= len(d.copied) {
				*fieldIn[string](s, f) = d.copied[d.pos-len(data) : d.pos]
				continue
			}
			d.pos = start + len(f.key)
		}
		if !d.flatValue(s, f) {
			d.pos = start
			break
		}
	}
	return read
}

func (d *decoder) flatValue(s structMemory, f *field) bool {
	switch typ, n, _ := d.head(); f.plan.shape {
	case shapeInt:
		return typ == TypeInt && f.store(s, n)
	case shapeUint:
		return (typ == TypeUint || typ == TypeInt && int64(n) >= 0) && f.store(s, n)
	case shapeBool:
		return typ == TypeBool && f.store(s, n)
	case shapeFloat64:
		return typ == TypeFloat && f.store(s, n)
	default:
		if typ == TypeString {
			*fieldIn[string](s, f) = d.keep(d.take(n))
		}
		return typ == TypeString
	}
}

// flatStruct decodes a whole body if the body holds only flat fields of the struct, in
// their order, and reports whether it did.
func (d *decoder) flatStruct(s structMemory, p *plan) bool {
	if p.plainShape != shapeStruct {
		return false
	}
	typ, n, _ := d.head()
	return typ == TypeMap && int(n) <= len(p.fields) && d.flatFields(s, p.fields[:n]) == int(n)
}

// flatScalar decodes a whole body into *to, and reports whether it did. It does so only if
// *to has one of the commonest built-in types, and the body is a value of exactly that
// type.
func flatScalar(valid []byte, to any) bool {
	r := reader{data: valid}
	switch to := to.(type) {
	case *[]byte:
		if typ, n, _ := r.head(); typ == TypeBytes {
			*to = bytes.Clone(r.take(n))
			return true
		}
	case *string:
		if typ, n, _ := r.head(); typ == TypeString {
			*to = string(r.take(n))
			return true
		}
	case *int:
		typ, n, _ := r.head()
		*to = int(n)
		return typ == TypeInt && uint64(*to) == n
	case *int64:
		typ, n, _ := r.head()
		*to = int64(n)
		return typ == TypeInt
	case *float64:
		typ, n, _ := r.head()
		*to = math.Float64frombits(n)
		return typ == TypeFloat
	}
	return false
}

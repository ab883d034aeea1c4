package released

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"
)

// object writes v. The library's own walk would overflow the stack on a value
// that holds itself, and writes most maps in random order.
func (w *writer) object(v reflect.Value, level int) error {
	for hops := 0; v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface; hops++ {
		if hops > maxDepth {
			return errDepth
		}
		v = v.Elem()
	}
	switch {
	case level > maxDepth+1: // encodedBody applies the exact limit
		return errDepth
	case !v.IsValid():
		return w.enc.EncodeNil()
	}

	switch v.Type() {
	case timeType:
		return w.enc.EncodeTime(v.Interface().(time.Time))
	case valueType: // as a struct it would be an empty map
		return unconvertible("a Value to an object: use its Any method, or Map or Stream")
	case extensionType:
		ext := v.Interface().(Extension)
		w.checkLen(len(ext.Data))
		w.check(w.enc.EncodeExtHeader(ext.Type, len(ext.Data)))
		w.out = append(w.out, ext.Data...)
		return nil
	}
	l := layoutOf(v.Type())
	if l.encodesItself {
		return w.enc.EncodeValue(addressable(v))
	}

	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		return w.enc.EncodeBool(v.Bool())
	case v.CanInt():
		return w.enc.EncodeInt(v.Int())
	case v.CanUint():
		return w.enc.EncodeUint(v.Uint())
	case kind == reflect.Float32:
		return w.enc.EncodeFloat32(float32(v.Float()))
	case kind == reflect.Float64:
		return w.enc.EncodeFloat64(v.Float())
	case kind == reflect.String:
		w.checkLen(v.Len())
		if !utf8.ValidString(v.String()) {
			return errUTF8
		}
		return w.enc.EncodeString(v.String())
	case (kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		return w.enc.EncodeNil()
	case kind == reflect.Slice || kind == reflect.Array:
		return w.objectList(v, level)
	case kind == reflect.Map:
		return w.objectMap(v, level)
	case kind == reflect.Struct:
		return w.objectStruct(v, l, level)
	}
	return unconvertible("%s to msgpack", v.Type())
}

func (w *writer) objectList(v reflect.Value, level int) error {
	if v.Type().Elem().Kind() == reflect.Uint8 {
		w.bytes(addressable(v).Bytes())
		return nil
	}
	if v.Len() > maxValues {
		return errValues
	}
	w.arrayHeader(v.Len())
	for i := range v.Len() {
		if err := w.object(v.Index(i), level+1); err != nil {
			return at(fmt.Sprintf("[%d]", i), err)
		}
	}
	return nil
}

// objectMap writes the entries in the order of their encoded keys.
func (w *writer) objectMap(v reflect.Value, level int) error {
	type entry struct {
		key   []byte
		value reflect.Value
	}
	entries := make([]entry, 0, v.Len())
	for key, value := range v.Seq2() {
		start := len(w.out)
		if err := w.object(key, level+1); err != nil {
			return err
		}
		entries = append(entries, entry{bytes.Clone(w.out[start:]), value})
		w.out = w.out[:start]
	}
	slices.SortFunc(entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })

	w.mapHeader(len(entries))
	for _, e := range entries {
		w.out = append(w.out, e.key...)
		if err := w.object(e.value, level+1); err != nil {
			key := reader{data: e.key}
			return atKey(key.nextValid(), err)
		}
	}
	return nil
}

func (w *writer) objectStruct(v reflect.Value, l *layout, level int) error {
	n := 0
	for _, f := range l.fields {
		if _, ok := f.present(v); ok {
			n++
		}
	}
	w.mapHeader(n)
	for _, f := range l.fields {
		if value, ok := f.present(v); ok {
			w.string(f.name)
			if err := w.object(value, level+1); err != nil {
				return at("."+f.name, err)
			}
		}
	}
	return nil
}

// present returns f's value in v, and whether it is to be written.
func (f field) present(v reflect.Value) (reflect.Value, bool) {
	v, err := v.FieldByIndexErr(f.index)
	switch {
	case err != nil: // behind a nil embedded pointer
		return v, false
	case !f.omitEmpty:
		return v, true
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Map:
		return v, v.Len() > 0
	}
	return v, !v.IsZero()
}

func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

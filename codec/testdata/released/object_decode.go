package released

import (
	"bytes"
	"fmt"
	"math"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"
)

// One byte of input, an empty map, can stand for a struct of any size. So the
// slices, maps and pointers of one decoded object draw on a budget.
const (
	budgetBase    = 16 << 20
	budgetPerByte = 128
	budgetMax     = 1 << 30
)

// An objectDecoder turns valid msgpack into Go values. Validation has already
// bounded its recursion and checked every length.
type objectDecoder struct {
	reader
	budget, spent uint64
}

func newObjectDecoder(valid []byte) *objectDecoder {
	return &objectDecoder{
		reader: reader{data: valid},
		budget: min(budgetBase+budgetPerByte*uint64(len(valid)), budgetMax),
	}
}

// spend is called before allocating n things of the given size.
func (d *objectDecoder) spend(n int, size uintptr) error {
	if d.spent += uint64(n) * uint64(size); d.spent > d.budget {
		return fmt.Errorf("%w: these %d bytes would take more than %d MiB as Go values", ErrLimit, len(d.data), d.budget>>20)
	}
	return nil
}

// spendOnMap estimates a Go map: a head, and slots in groups of eight.
func (d *objectDecoder) spendOnMap(n int, entrySize uintptr) error {
	const head = 48
	if n > 0 {
		n = max(8, n+n/2)
	}
	return d.spend(1, head+uintptr(min(uint64(n)*uint64(entrySize), budgetMax)))
}

// value decodes into v, which is settable and zero.
func (d *objectDecoder) value(v reflect.Value) error {
	start, kind := d.pos, v.Kind()
	t := d.nextValid()
	switch {
	case t.typ == TypeNil:
		if kind != reflect.Pointer && kind != reflect.Interface && kind != reflect.Map && kind != reflect.Slice {
			return unconvertible("nil to %s: use a pointer", v.Type())
		}
		return nil
	case kind == reflect.Pointer:
		if err := d.allocate(v); err != nil {
			return err
		}
		d.pos = start
		return d.value(v.Elem())
	case v.Type() == valueType, v.Type() == timeType && !t.isTime(), v.Type() == extensionType && t.typ != typeExtension:
		return mismatch(t, v)
	case v.Type() == extensionType:
		v.Set(reflect.ValueOf(t.extension()))
		return nil
	case v.Type() == timeType, kind == reflect.Interface && v.NumMethod() == 0:
		d.pos = start
		x, err := d.dynamic()
		if err == nil {
			v.Set(reflect.ValueOf(x))
		}
		return err
	}

	l := layoutOf(v.Type())
	switch {
	case l.decodesItself:
		d.skipContents(t)
		return decodeItself(d.data[start:d.pos], v)
	case t.typ == TypeArray && (kind == reflect.Slice || kind == reflect.Array):
		return d.list(t.len(), v)
	case t.typ == TypeMap && kind == reflect.Map:
		return d.goMap(t.len(), v)
	case t.typ == TypeMap && kind == reflect.Struct:
		return d.goStruct(t.len(), v, l)
	case !setScalar(t, v):
		return mismatch(t, v)
	}
	return nil
}

func mismatch(t token, v reflect.Value) error { return unconvertible("%s to %s", t, v.Type()) }

func (d *objectDecoder) allocate(pointer reflect.Value) error {
	elem := pointer.Type().Elem()
	if !pointer.CanSet() {
		return unconvertible("to embedded %s: export the type, or embed it by value", pointer.Type())
	}
	if err := d.spend(1, elem.Size()); err != nil {
		return err
	}
	pointer.Set(reflect.New(elem))
	return nil
}

// setScalar stores t in v if it fits.
func setScalar(t token, v reflect.Value) bool {
	switch kind := v.Kind(); {
	case kind == reflect.Bool && t.typ == TypeBool:
		v.SetBool(t.bits != 0)
	case kind == reflect.String && t.typ == TypeString:
		v.SetString(string(t.data))
	case v.CanInt():
		if t = t.whole(); t.typ != TypeInt || v.OverflowInt(int64(t.bits)) {
			return false
		}
		v.SetInt(int64(t.bits))
	case v.CanUint():
		t = t.whole()
		natural := t.typ == TypeUint || t.typ == TypeInt && int64(t.bits) >= 0
		if !natural || v.OverflowUint(t.bits) {
			return false
		}
		v.SetUint(t.bits)
	case v.CanFloat():
		return setFloat(t, v)
	case t.typ != TypeBytes && t.typ != TypeString:
		return false
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes(bytes.Clone(t.data))
	case kind == reflect.Array && v.Type().Elem().Kind() == reflect.Uint8 && v.Len() == len(t.data):
		copy(v.Bytes(), t.data)
	default:
		return false
	}
	return true
}

// setFloat lets a float round to a float32, but an integer must be exact.
func setFloat(t token, v reflect.Value) bool {
	switch t.typ {
	case TypeFloat:
		f := math.Float64frombits(t.bits)
		v.SetFloat(f)
		return !v.OverflowFloat(f)
	case TypeInt:
		v.SetFloat(float64(int64(t.bits)))
	case TypeUint:
		v.SetFloat(float64(t.bits))
	default:
		return false
	}
	back := token{typ: TypeFloat, bits: math.Float64bits(v.Float())}.whole()
	return back.typ == t.typ && back.bits == t.bits
}

func (d *objectDecoder) list(n int, v reflect.Value) error {
	if v.Kind() == reflect.Slice {
		if err := d.spend(n, v.Type().Elem().Size()); err != nil {
			return err
		}
		v.Set(reflect.MakeSlice(v.Type(), n, n))
	} else if v.Len() != n {
		return unconvertible("an array of %d to %s", n, v.Type())
	}
	for i := range n {
		if err := d.value(v.Index(i)); err != nil {
			return at(fmt.Sprintf("[%d]", i), err)
		}
	}
	return nil
}

func (d *objectDecoder) goMap(n int, v reflect.Value) error {
	typ := v.Type()
	if err := d.spendOnMap(n, typ.Key().Size()+typ.Elem().Size()); err != nil {
		return err
	}
	v.Set(reflect.MakeMapWithSize(typ, n))
	if n == 0 {
		return nil
	}
	key, value := reflect.New(typ.Key()).Elem(), reflect.New(typ.Elem()).Elem()
	for i := range n {
		ahead := d.reader
		t := ahead.nextValid()
		key.SetZero()
		value.SetZero()
		if err := d.value(key); err != nil {
			return err
		}
		if !key.Comparable() {
			return unconvertible("%s to a key of %s", t, typ)
		}
		if err := d.value(value); err != nil {
			return atKey(t, err)
		}
		// Keys that differ on the wire, such as 1 and 1.0, may be one in Go.
		if v.SetMapIndex(key, value); v.Len() != i+1 {
			return repeated(t)
		}
	}
	return nil
}

func (d *objectDecoder) goStruct(n int, v reflect.Value, l *layout) error {
	for range n {
		key := d.nextValid()
		if key.typ != TypeString {
			return unconvertible("%s to a field name of %s", key, v.Type())
		}
		i, ok := l.byName[string(key.data)]
		if !ok {
			d.skipContents(d.nextValid())
			continue
		}
		if err := d.field(v, l.fields[i].index); err != nil {
			return at("."+l.fields[i].name, err)
		}
	}
	return nil
}

// field decodes into the field at index, making embedded pointers on the way.
func (d *objectDecoder) field(v reflect.Value, index []int) error {
	for _, i := range index {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			if err := d.allocate(v); err != nil {
				return err
			}
		}
		v = reflect.Indirect(v).Field(i)
	}
	return d.value(v)
}

// decodeItself has the library call v's own method. That method may call back
// into the library's decoder, which panics on some valid input.
func decodeItself(valid []byte, v reflect.Value) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = unconvertible("to %s: its decoder panicked: %v", v.Type(), p)
		}
	}()
	if err := msgpack.NewDecoder(bytes.NewReader(valid)).DecodeValue(v); err != nil {
		return fmt.Errorf("%w to %s: %w", ErrConversion, v.Type(), err)
	}
	return nil
}

package codec

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"time"
)

// One byte of input, an empty map, can stand for a struct of any size. So the memory for
// the slices, maps and pointers of one decoded object is limited by a budget.
const (
	budgetBase    = 16 << 20
	budgetPerByte = 128
	budgetMax     = 1 << 30
)

// smallObject is the size up to which one copy of a whole object is quicker than
// a copy of each of its strings.
const smallObject = 256

func newObjectDecoder(valid []byte) *decoder {
	d := newDecoder(valid)
	if len(valid) <= smallObject {
		d.copied = d.names.cut(valid)
	}
	return d
}

// spend charges n values of the given size to the budget. Call it before allocating them.
func (d *decoder) spend(n int, size uintptr) error {
	budget := min(budgetBase+budgetPerByte*uint64(len(d.data)), budgetMax)
	d.spent += uint64(n) * uint64(size)
	if d.spent > budget {
		return fmt.Errorf("%w: these %d bytes would take more than %d MiB as Go values", ErrLimit, len(d.data), budget>>20)
	}
	return nil
}

// spendOnMap charges the estimated size of a Go map with n entries: a header, and slots in
// groups of eight.
func (d *decoder) spendOnMap(n int, entrySize uintptr) error {
	const head = 48
	if n > 0 {
		n = max(8, n+n/2)
	}
	return d.spend(1, head+uintptr(min(uint64(n)*uint64(entrySize), budgetMax)))
}

// value decodes into v, whose plan is p, and which is settable and zero.
// Validation has already bounded the recursion and checked every length.
func (d *decoder) value(p *plan, v reflect.Value) error {
	start := d.pos
	t := d.nextValid()
	if t.typ == TypeNil {
		return d.null(p, v)
	}
	for ; p.shape == shapePointer; p, v = p.elem, v.Elem() {
		if err := d.allocate(v); err != nil {
			return err
		}
	}
	if p.methods != nil {
		if done, err := d.byMethod(p, t, start, v); done {
			return err
		}
	}
	if p.generated != nil {
		if done, err := d.byGenerated(p, t, start, v); done {
			return err
		}
	}

	switch {
	case p.shape == shapeString && t.typ == TypeString:
		v.SetString(d.keep(t.data))
	case p.shape == shapeStruct && isMap(t.typ, t.bits):
		return d.goStruct(t.len(), p, v)
	case p.shape == shapeMap && isMap(t.typ, t.bits):
		return d.goMap(t.len(), p, v)
	case (p.shape == shapeList || p.shape == shapeBytes) && t.typ == TypeArray:
		return d.list(t.len(), p, v)
	case p.shape == shapeTime && t.isTime():
		when, err := t.time()
		*v.Addr().Convert(timePointerType).Interface().(*time.Time) = when
		return err
	case p.shape == shapeTime && p.typ != timeType && isMap(t.typ, t.bits) && t.len() == 0:
		// The first release wrote a type that is defined as time.Time as an empty map.
	case p.shape == shapeExtension && t.typ == typeExtension:
		v.Set(reflect.ValueOf(t.extension()))
	case p.shape == shapeInterface && v.NumMethod() == 0:
		d.pos = start
		x, err := d.dynamic()
		if err != nil {
			return err
		}
		v.Set(reflect.ValueOf(x))
	case !setScalar(t, v):
		return unconvertible("%s to %s", t, p.typ)
	}
	return nil
}

var timePointerType = reflect.TypeFor[*time.Time]()

// keep returns as a string the data that has just been read.
func (d *decoder) keep(data []byte) string {
	if d.pos <= len(d.copied) {
		return d.copied[d.pos-len(data) : d.pos]
	}
	return d.names.cut(data)
}

// null decodes nil, for a type that may be written as nil.
func (d *decoder) null(p *plan, v reflect.Value) error {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer, kind == reflect.Interface, kind == reflect.Map, kind == reflect.Slice:
		return nil
	case p.methods != nil && p.methods.marshaler != nil && nilByMethod(p, v):
		return nil
	case p.generated != nil && p.generated.always:
		if done, err := d.byGenerated(p, token{typ: TypeNil}, d.pos-1, v); done {
			return err
		}
	}
	return unconvertible("nil to %s: use a pointer", p.typ)
}

func (d *decoder) allocate(pointer reflect.Value) error {
	elem := pointer.Type().Elem()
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
	case v.CanInt():
		t = t.whole()
		if t.typ != TypeInt || v.OverflowInt(int64(t.bits)) {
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

func (d *decoder) list(n int, p *plan, v reflect.Value) error {
	if v.Kind() == reflect.Slice {
		if err := d.spend(n, v.Type().Elem().Size()); err != nil {
			return err
		}
		v.Set(reflect.MakeSlice(v.Type(), n, n))
	} else if v.Len() != n {
		return unconvertible("an array of %d to %s", n, v.Type())
	}
	for i := range n {
		if err := d.value(p.elem, v.Index(i)); err != nil {
			return at(fmt.Sprintf("[%d]", i), err)
		}
	}
	return nil
}

func (d *decoder) goMap(n int, p *plan, v reflect.Value) error {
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
		key.SetZero()
		value.SetZero()
		ahead := d.reader
		t := ahead.nextValid()
		if t.typ == TypeBytes && p.key.shape == shapeInterface && key.NumMethod() == 0 {
			key.Set(reflect.ValueOf(string(t.data))) // a slice cannot be a key in Go
			d.pos = ahead.pos
		} else if err := d.value(p.key, key); err != nil {
			return err
		}
		if !key.Comparable() {
			return unconvertible("%s to a key of %s", t, typ)
		}
		if err := d.value(p.elem, value); err != nil {
			return atKey(t, err)
		}
		// Keys that differ on the wire, such as 1 and 1.0, may be equal in Go.
		v.SetMapIndex(key, value)
		if v.Len() != i+1 {
			return repeated(t)
		}
	}
	return nil
}

func (d *decoder) goStruct(n int, p *plan, v reflect.Value) error {
	for next := 0; ; n-- { // most writers keep the order of the fields
		read := d.flatFields(memoryOf(v), p.fields[next:min(next+n, len(p.fields))])
		next, n = next+read, n-read
		if n == 0 {
			return nil
		}
		key := d.nextValid()
		if key.typ != TypeString {
			return unconvertible("%s to a field name of %s", key, p.typ)
		}
		i, known := p.byName[string(key.data)]
		if !known {
			d.skipContents(d.nextValid())
			continue
		}
		f := &p.fields[i]
		value, err := d.reach(v, f)
		if err == nil {
			err = d.value(f.plan, value)
		}
		if err != nil {
			return at("."+f.name, err)
		}
		next = i + 1
	}
}

// reach returns field f of struct v. It allocates any nil embedded pointer on the path to
// f.
func (d *decoder) reach(v reflect.Value, f *field) (reflect.Value, error) {
	for _, i := range f.index {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			if err := d.allocate(v); err != nil {
				return v, err
			}
		}
		v = reflect.Indirect(v).Field(i)
		if !v.CanSet() {
			v = unseal(v)
		}
	}
	return v, nil
}

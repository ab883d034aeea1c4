package codec

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
)

// interfaceSize is the size of an any. A scalar that is stored in an any allocates at most
// as much again, so the memory budget does not count the scalar.
var interfaceSize = reflect.TypeFor[any]().Size()

// dynamic decodes the next value when no Go type says what to expect.
func (d *decoder) dynamic() (any, error) {
	switch t := d.nextValid(); t.typ {
	case TypeArray:
		return d.dynamicList(t.len())
	case TypeMap:
		return d.dynamicMap(t.len())
	case TypeString:
		return d.names.cut(t.data), nil
	default:
		return t.scalar()
	}
}

func (t token) scalar() (any, error) {
	switch t.typ {
	case TypeBool:
		return t.bits != 0, nil
	case TypeInt:
		return int64(t.bits), nil
	case TypeUint:
		return t.bits, nil
	case TypeFloat:
		return math.Float64frombits(t.bits), nil
	case TypeString:
		return string(t.data), nil
	case TypeBytes:
		return bytes.Clone(t.data), nil
	case typeExtension:
		if t.isTime() {
			return t.time()
		}
		return t.extension(), nil
	}
	return nil, nil
}

func (t token) extension() Extension {
	return Extension{Type: int8(t.bits), Data: bytes.Clone(t.data)}
}

func (d *decoder) dynamicList(n int) (any, error) {
	if err := d.spend(n+2, interfaceSize); err != nil { // 2 for the boxed slice header
		return nil, err
	}
	list := make([]any, n)
	for i := range list {
		var err error
		if list[i], err = d.dynamic(); err != nil {
			return nil, at(fmt.Sprintf("[%d]", i), err)
		}
	}
	return list, nil
}

// dynamicMap builds a map[string]any, and switches to a map[any]any at the first key that
// is not a string. To look ahead at the keys instead would scan a nested map once for each
// level above it.
func (d *decoder) dynamicMap(n int) (any, error) {
	if err := d.spendOnMap(n, 2*interfaceSize); err != nil {
		return nil, err
	}
	named := make(map[string]any, n)
	var mixed map[any]any
	for i := range n {
		t := d.nextValid()
		value, err := d.dynamic()
		if err != nil {
			return nil, atKey(t, err)
		}
		if t.typ == TypeBytes { // a slice cannot be a key in Go
			t.typ = TypeString
		}
		if mixed == nil && t.typ != TypeString {
			if err := d.spendOnMap(n, 2*interfaceSize); err != nil {
				return nil, err
			}
			mixed = make(map[any]any, n)
			for name, v := range named {
				mixed[name] = v
			}
			named = nil
		}

		if mixed == nil {
			named[d.names.cut(t.data)] = value
		} else if key, err := t.scalar(); err != nil || t.typ == typeExtension && !t.isTime() {
			return nil, unconvertible("%s to a key of a Go map", t)
		} else {
			mixed[key] = value
		}
		if len(named)+len(mixed) != i+1 {
			return nil, repeated(t)
		}
	}
	if mixed != nil {
		return mixed, nil
	}
	return named, nil
}

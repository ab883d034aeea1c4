package codec

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Type tells what a [Value] holds.
type Type uint8

// A property has one of the types from TypeBool to TypeBytes. Those after
// them occur only in map and stream bodies.
const (
	TypeMissing Type = iota // the zero Value
	TypeBool
	TypeInt
	TypeFloat
	TypeString
	TypeBytes
	TypeNil
	TypeUint // an integer above math.MaxInt64; every other is a TypeInt
	TypeArray
	TypeMap
	typeExtension // never in a Value
)

var typeNames = [...]string{"missing", "bool", "int", "float", "string", "bytes", "nil", "uint", "array", "map", "extension"}

func (t Type) String() string {
	if int(t) < len(typeNames) {
		return typeNames[t]
	}
	return fmt.Sprintf("Type(%d)", uint8(t))
}

// A Value is a property, or an element of a map or stream body. It is
// immutable, and comparable with ==. The zero Value stands for one that is
// missing.
//
// The getters convert as JMS 2.0 does: a bool or a number reads as itself or
// as a string, a string reads as any of those, and bytes read only as bytes.
// Anything else fails with [ErrConversion], or with [ErrMissing].
type Value struct {
	typ  Type
	bits uint64 // of a bool or a number
	data string // a string, bytes, or an encoded array or map
}

// BoolValue returns a Value that holds b.
func BoolValue(b bool) Value {
	if b {
		return Value{typ: TypeBool, bits: 1}
	}
	return Value{typ: TypeBool}
}

// IntValue returns a Value that holds n.
func IntValue(n int64) Value { return Value{typ: TypeInt, bits: uint64(n)} }

// FloatValue returns a Value that holds f.
func FloatValue(f float64) Value { return Value{typ: TypeFloat, bits: math.Float64bits(f)} }

// StringValue returns a Value that holds s, which must be UTF-8.
func StringValue(s string) Value { return Value{typ: TypeString, data: s} }

// BytesValue returns a Value that holds a copy of b.
func BytesValue(b []byte) Value { return Value{typ: TypeBytes, data: string(b)} }

// NilValue returns the null of a map or stream body. It cannot be a property.
func NilValue() Value { return Value{typ: TypeNil} }

// Type returns what v holds.
func (v Value) Type() Type { return v.typ }

// AsBool reads a bool or a string. As in JMS, a string is true if it is
// "true" in any letter case, and otherwise false.
func (v Value) AsBool() (bool, error) {
	switch v.typ {
	case TypeBool:
		return v.bits != 0, nil
	case TypeString:
		return strings.EqualFold(v.data, "true"), nil
	}
	return false, v.cannotBe(TypeBool)
}

// AsInt reads an int, or a string that holds one in decimal.
func (v Value) AsInt() (int64, error) {
	switch v.typ {
	case TypeInt:
		return int64(v.bits), nil
	case TypeString:
		n, err := strconv.ParseInt(v.data, 10, 64)
		if err != nil {
			return 0, unconvertible("string %.40q to int", v.data)
		}
		return n, nil
	}
	return 0, v.cannotBe(TypeInt)
}

// AsFloat reads a float, or a string that holds a number. As in JMS, it does
// not read an int.
func (v Value) AsFloat() (float64, error) {
	switch v.typ {
	case TypeFloat:
		return math.Float64frombits(v.bits), nil
	case TypeString:
		// Java trims a float's text, though not an integer's.
		f, err := strconv.ParseFloat(strings.TrimSpace(v.data), 64)
		if err != nil {
			return 0, unconvertible("string %.40q to float", v.data)
		}
		return f, nil
	}
	return 0, v.cannotBe(TypeFloat)
}

// AsString reads a string, a bool or a number.
func (v Value) AsString() (string, error) {
	switch v.typ {
	case TypeString:
		return v.data, nil
	case TypeBool:
		return strconv.FormatBool(v.bits != 0), nil
	case TypeInt:
		return strconv.FormatInt(int64(v.bits), 10), nil
	case TypeUint:
		return strconv.FormatUint(v.bits, 10), nil
	case TypeFloat:
		return strconv.FormatFloat(math.Float64frombits(v.bits), 'g', -1, 64), nil
	}
	return "", v.cannotBe(TypeString)
}

// AsBytes reads bytes, and returns a copy.
func (v Value) AsBytes() ([]byte, error) {
	if v.typ != TypeBytes {
		return nil, v.cannotBe(TypeBytes)
	}
	return []byte(v.data), nil
}

// Any returns v as the Go value that [DecodeObject] would put in an interface. Use it to
// read nested arrays and maps.
func (v Value) Any() (any, error) {
	if v.typ == TypeMissing {
		return nil, ErrMissing
	}
	if v.typ != TypeArray && v.typ != TypeMap {
		return token{typ: v.typ, bits: v.bits, data: []byte(v.data)}.scalar()
	}
	d := newDecoder([]byte(v.data))
	defer d.release()
	return d.dynamic()
}

// String formats v for people. Programs use [Value.AsString].
func (v Value) String() string {
	x, err := v.Any()
	if err != nil {
		return "<" + v.typ.String() + ">"
	}
	return fmt.Sprint(x)
}

func (v Value) cannotBe(want Type) error {
	if v.typ == TypeMissing {
		return ErrMissing
	}
	return unconvertible("%s to %s", v.typ, want)
}

// checkProperty reports whether a property may have type t.
func checkProperty(t Type) error {
	if t < TypeBool || t > TypeBytes {
		return invalid("a property is a bool, int64, float, string or bytes, not %s", t)
	}
	return nil
}

package protocol

import (
	"encoding/binary"
	"math"
	"strconv"
)

// The type octets are RabbitMQ's, which clients follow. The specification's differ.
const (
	KindBool      = 't'
	KindInt8      = 'b'
	KindUint8     = 'B'
	KindInt16     = 's'
	KindUint16    = 'u'
	KindInt32     = 'I'
	KindUint32    = 'i'
	KindInt64     = 'l'
	KindFloat32   = 'f'
	KindFloat64   = 'd'
	KindDecimal   = 'D'
	KindTimestamp = 'T'
	KindString    = 'S'
	KindBytes     = 'x'
	KindArray     = 'A'
	KindTable     = 'F'
	KindVoid      = 'V'

	kindSpecInt64 = 'L' // the specification's, which Celery's py-amqp sends
)

// variable is the size of a type whose values start with their length.
const variable = -1

var kinds = [256]struct {
	name string
	size int8
}{
	KindBool: {"bool", 1}, KindVoid: {"void", 0},
	KindInt8: {"byte", 1}, KindInt16: {"short", 2}, KindInt32: {"signedint", 4}, KindInt64: {"long", 8}, kindSpecInt64: {"long", 8},
	KindUint8: {"unsignedbyte", 1}, KindUint16: {"unsignedshort", 2}, KindUint32: {"unsignedint", 4},
	KindFloat32: {"float", 4}, KindFloat64: {"double", 8}, KindDecimal: {"decimal", 5}, KindTimestamp: {"timestamp", 8},
	KindString: {"longstr", variable}, KindBytes: {"binary", variable}, KindArray: {"array", variable}, KindTable: {"table", variable},
}

// A Value is the value of a field, exactly as it was sent. Two Values are equal if they have
// the same type and the same bytes. The zero Value is void.
type Value struct {
	kind byte   // 0 for void
	data string // well formed, and without the length that a variable type starts with
}

// Bool returns a boolean.
func Bool(b bool) Value {
	if b {
		return Value{KindBool, "\x01"}
	}
	return Value{KindBool, "\x00"}
}

// Int returns a signed integer of 64 bits.
func Int(n int64) Value { return eightBytes(KindInt64, uint64(n)) }

// Float returns a double.
func Float(f float64) Value { return eightBytes(KindFloat64, math.Float64bits(f)) }

// Timestamp returns a time, in seconds since 1970.
func Timestamp(seconds uint64) Value { return eightBytes(KindTimestamp, seconds) }

// String returns a long string.
func String(s string) Value { return Value{KindString, s} }

// Bytes returns a byte array, which has a copy of data.
func Bytes(data []byte) Value { return Value{KindBytes, string(data)} }

func eightBytes(kind byte, n uint64) Value {
	var data [8]byte
	binary.BigEndian.PutUint64(data[:], n)
	return Value{kind, string(data[:])}
}

// Kind returns the type octet.
func (v Value) Kind() byte {
	if v.kind == 0 {
		return KindVoid
	}
	return v.kind
}

// TypeName returns RabbitMQ's name for the type, such as longstr or signedint.
func (v Value) TypeName() string { return kinds[v.Kind()].name }

// AsBool returns a boolean.
func (v Value) AsBool() (value, ok bool) {
	return v.kind == KindBool && v.data != "\x00", v.kind == KindBool
}

// AsInt returns an integer of any type.
func (v Value) AsInt() (int64, bool) {
	switch v.kind {
	case KindUint8, KindUint16, KindUint32:
		return int64(bigEndian(v.data)), true
	case KindInt8, KindInt16, KindInt32, KindInt64, kindSpecInt64:
		unused := 64 - 8*len(v.data)
		return int64(bigEndian(v.data)) << unused >> unused, true
	}
	return 0, false
}

// AsFloat returns a float, a double, or the double that is nearest to a decimal.
func (v Value) AsFloat() (float64, bool) {
	switch v.kind {
	case KindFloat32:
		return float64(math.Float32frombits(uint32(bigEndian(v.data)))), true
	case KindFloat64:
		return math.Float64frombits(bigEndian(v.data)), true
	case KindDecimal:
		scale, digits, _ := v.AsDecimal()
		return float64(digits) / math.Pow10(int(scale)), true
	}
	return 0, false
}

// AsDecimal returns a decimal: its digits, and how many of them follow the point.
func (v Value) AsDecimal() (scale uint8, digits int32, ok bool) {
	if v.kind != KindDecimal {
		return 0, 0, false
	}
	return v.data[0], int32(bigEndian(v.data[1:])), true
}

// AsTimestamp returns a time, in seconds since 1970.
func (v Value) AsTimestamp() (uint64, bool) {
	if v.kind != KindTimestamp {
		return 0, false
	}
	return bigEndian(v.data), true
}

// AsString returns a long string, which need not be UTF-8.
func (v Value) AsString() (string, bool) {
	if v.kind != KindString {
		return "", false
	}
	return v.data, true
}

// AsBytes returns a copy of a byte array.
func (v Value) AsBytes() ([]byte, bool) {
	if v.kind != KindBytes {
		return nil, false
	}
	return []byte(v.data), true
}

// String returns v for people to read. A string is as it is, unless it is nested.
func (v Value) String() string {
	if v.kind == KindString || v.kind == KindBytes {
		return v.data
	}
	return string(v.appendText(nil))
}

func (v Value) appendText(dst []byte) []byte {
	if n, ok := v.AsInt(); ok {
		return strconv.AppendInt(dst, n, 10)
	}
	if f, ok := v.AsFloat(); ok {
		return strconv.AppendFloat(dst, f, 'g', -1, 64)
	}
	switch v.kind {
	case KindBool:
		return strconv.AppendBool(dst, v.data != "\x00")
	case KindTimestamp:
		return strconv.AppendUint(dst, bigEndian(v.data), 10)
	case KindString, KindBytes:
		return strconv.AppendQuote(dst, v.data)
	case KindArray, KindTable:
		dst = append(dst, '[')
		separator := ""
		for f := range v.Fields() {
			dst = append(dst, separator...)
			if v.kind == KindTable {
				dst = append(strconv.AppendQuote(dst, f.Name), ':')
			}
			dst, separator = f.Value.appendText(dst), ","
		}
		return append(dst, ']')
	}
	return append(dst, "undefined"...)
}

func (v Value) appendTo(dst []byte) []byte {
	dst = append(dst, v.Kind())
	if kinds[v.kind].size == variable {
		return appendLong(dst, v.data)
	}
	return append(dst, v.data...)
}

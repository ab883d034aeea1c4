package selector

import "math"

type kind uint8

// The numbers come last, in the order of Java's promotion: an operation on two
// of them is done in the greater kind.
const (
	kindNull kind = iota // also the truth value unknown
	kindBool
	kindString
	kindBytes // not NULL, but like no other value
	kindLong
	kindFloat // of literals with the suffix F
	kindDouble
)

// A value is what an expression yields. It fits in registers.
type value struct {
	kind kind
	bits uint64 // a bool, an int64, or the float64 of a float or a double
	text string
}

var null value

func boolean(b bool) value {
	if b {
		return value{kind: kindBool, bits: 1}
	}
	return value{kind: kindBool}
}

func str(s string) value { return value{kind: kindString, text: s} }

func long(n int64) value { return value{kind: kindLong, bits: uint64(n)} }

func approximate(k kind, f float64) value {
	if k == kindFloat {
		f = float64(float32(f))
	}
	return value{kind: k, bits: math.Float64bits(f)}
}

// is reports whether v is the truth value b. Unknown is neither.
func (v value) is(b bool) bool { return v.kind == kindBool && (v.bits != 0) == b }

func (v value) isNumber() bool { return v.kind >= kindLong }

// promote returns the number v as a float or a double would hold it.
func (v value) promote(k kind) float64 {
	switch {
	case v.kind != kindLong:
		return math.Float64frombits(v.bits)
	case k == kindFloat:
		return float64(float32(int64(v.bits)))
	}
	return float64(int64(v.bits))
}

func (v value) negated() value {
	switch {
	case v.kind == kindLong:
		return long(-int64(v.bits))
	case v.isNumber():
		return approximate(v.kind, -v.promote(v.kind))
	}
	return null
}

// calculate applies one of + - * /. Where Java would throw, it gives NULL.
func calculate(a value, op byte, b value) value {
	if !a.isNumber() || !b.isNumber() {
		return null
	}
	if k := max(a.kind, b.kind); k != kindLong {
		return approximate(k, apply(a.promote(k), op, b.promote(k)))
	}
	if op == '/' && b.bits == 0 {
		return null
	}
	return long(apply(int64(a.bits), op, int64(b.bits)))
}

func apply[N int64 | float64](a N, op byte, b N) N {
	switch op {
	case '+':
		return a + b
	case '-':
		return a - b
	case '*':
		return a * b
	}
	return a / b
}

// A relation is a comparison operator, as the set of outcomes that satisfy it.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
	// Strings and booleans have no order, so they are only same or different.
	// So is NaN, which is different from everything.
	same
	different
)

var relations = map[symbol]relation{
	"=":  equal | same,
	"<>": less | greater | different,
	"<":  less,
	"<=": less | equal,
	">":  greater,
	">=": greater | equal,
}

// compare is unknown if either side is NULL, and false if their types differ.
func compare(a value, r relation, b value) value {
	var outcome relation
	switch k := max(a.kind, b.kind); {
	case a.kind == kindNull || b.kind == kindNull:
		return null
	case a.kind == kindLong && b.kind == kindLong:
		outcome = order(int64(a.bits), int64(b.bits))
	case a.isNumber() && b.isNumber():
		outcome = order(a.promote(k), b.promote(k))
	case a.kind != b.kind || k == kindBytes:
	case a == b:
		outcome = same
	default:
		outcome = different
	}
	return boolean(r&outcome != 0)
}

func order[N int64 | float64](a, b N) relation {
	switch {
	case a < b:
		return less
	case a > b:
		return greater
	case a == b:
		return equal
	}
	return different
}

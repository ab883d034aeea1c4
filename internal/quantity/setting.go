package quantity

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// The types in this file are for a node's settings. Each type refuses zero, because the
// node would take zero for its default, while the user might mean no limit.
const orDefault = "or leave it out for the default"

// A Count is a whole number above zero.
type Count int

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *Count) UnmarshalText(text []byte) error {
	n, err := ParseInt(string(text))
	if err != nil || n <= 0 || n > math.MaxInt {
		return fmt.Errorf("write a whole number above zero, not %.80q, %s", text, orDefault)
	}
	*c = Count(n)
	return nil
}

// A Factor is a number of at least 1.
type Factor float64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (f *Factor) UnmarshalText(text []byte) error {
	n, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	if err != nil || n < 1 || math.IsNaN(n) {
		return fmt.Errorf("write a number of at least 1, not %.80q, %s", text, orDefault)
	}
	*f = Factor(n)
	return nil
}

// A Size is a number of bytes above zero.
type Size int64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	n, err := ParseSize(string(text))
	if err != nil || n == 0 {
		return fmt.Errorf(`write a whole size above zero, such as "256MiB", not %.80q, %s`, text, orDefault)
	}
	*s = Size(n)
	return nil
}

// A Duration is a length of time above zero.
type Duration time.Duration

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	if err != nil || parsed <= 0 {
		return fmt.Errorf(`write a duration above zero, such as "30s", "1h30m" or "7d", not %.80q, %s`, text, orDefault)
	}
	*d = Duration(parsed)
	return nil
}

func (d Duration) String() string { return time.Duration(d).String() }

// off is the value that switches a node's setting off.
const off = -1

// A CountOrNone is a [Count], or is negative for "none". A negative number
// spells that too.
type CountOrNone Count

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *CountOrNone) UnmarshalText(text []byte) error {
	if n, _ := ParseInt(string(text)); n < 0 || IsNone(string(text)) {
		*c = off
		return nil
	}
	return offerNone((*Count)(c).UnmarshalText(text))
}

func (c CountOrNone) String() string {
	if c < 0 {
		return "none"
	}
	return strconv.Itoa(int(c))
}

// A DurationOrNone is a [Duration], or is negative for "none". A negative
// duration spells that too.
type DurationOrNone Duration

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *DurationOrNone) UnmarshalText(text []byte) error {
	if parsed, _ := ParseDuration(string(text)); parsed < 0 || IsNone(string(text)) {
		*d = off
		return nil
	}
	return offerNone((*Duration)(d).UnmarshalText(text))
}

// OrZero returns d, or zero for "none". It is for a setting that is off by default, which
// zero therefore switches off.
func (d DurationOrNone) OrZero() time.Duration { return max(time.Duration(d), 0) }

func (d DurationOrNone) String() string {
	if d < 0 {
		return "none"
	}
	return Duration(d).String()
}

func offerNone(err error) error {
	if err != nil {
		return fmt.Errorf(`%w; "none" turns it off`, err)
	}
	return nil
}

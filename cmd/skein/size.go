package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// byteSize is a flag's number of bytes, such as 64, 1KiB or 2 mb.
type byteSize int

// A bare k or m is binary, as it is to dd and sort.
var byteUnits = map[string]uint64{
	"": 1, "b": 1,
	"k": 1 << 10, "kib": 1 << 10, "kb": 1e3,
	"m": 1 << 20, "mib": 1 << 20, "mb": 1e6,
	"g": 1 << 30, "gib": 1 << 30, "gb": 1e9,
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *byteSize) UnmarshalText(text []byte) error {
	clean := strings.ToLower(strings.TrimSpace(string(text)))
	suffix := strings.TrimLeft(clean, "0123456789")
	digits := strings.TrimSuffix(clean, suffix)
	unit, known := byteUnits[strings.TrimSpace(suffix)]
	if !known || digits == "" {
		return fmt.Errorf("%q is not a size: write a whole number and a unit, such as 64, 1KiB or 2MB", text)
	}
	n, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || n > math.MaxInt/unit {
		return fmt.Errorf("size %q is too large", text)
	}
	*s = byteSize(n * unit)
	return nil
}

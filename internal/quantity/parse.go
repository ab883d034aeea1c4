// Package quantity reads durations, sizes and numbers as people write them. The
// node's file and the command's flags both use it, so a key and its flag take
// the same text.
//
// It imports no other package of Skein.
package quantity

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// IsNone reports whether text is the word that switches a setting off.
func IsNone(text string) bool { return strings.EqualFold(strings.TrimSpace(text), "none") }

var (
	// Only the spaces beside a unit are dropped, so that "1 5s" is not read as 15s.
	spaceAtUnit = regexp.MustCompile(`\s*(\pL+)\s*`)
	leadingDays = regexp.MustCompile(`^([-+]?)([\d.]+)d([\d.].*\pL)?$`)
)

// ParseDuration reads what [time.ParseDuration] does, in any letter case and
// with spaces beside its units. The first unit may be d, which is 24 hours.
func ParseDuration(text string) (time.Duration, error) {
	clean := spaceAtUnit.ReplaceAllString(strings.ToLower(strings.TrimSpace(text)), "$1")
	if parts := leadingDays.FindStringSubmatch(clean); parts != nil {
		// Repeating the number as hours leaves fractions and overflow to package time.
		clean = parts[1] + strings.Repeat(parts[2]+"h", 24) + parts[3]
	}
	d, err := time.ParseDuration(clean)
	if err != nil {
		return 0, fmt.Errorf(`%.80q is not a duration: write a number and a unit, such as 250ms, 30s, 1h30m or 7d`, text)
	}
	return d, nil
}

// A bare k or m is binary, as it is to dd and sort.
var sizeUnits = map[string]int64{
	"b": 1,
	"k": 1 << 10, "kib": 1 << 10, "kb": 1e3,
	"m": 1 << 20, "mib": 1 << 20, "mb": 1e6,
	"g": 1 << 30, "gib": 1 << 30, "gb": 1e9,
	"t": 1 << 40, "tib": 1 << 40, "tb": 1e12,
}

// ParseSize reads a whole number of bytes, or of a unit such as KiB or MB.
func ParseSize(text string) (int64, error) {
	if n, err := ParseInt(text); err == nil && n >= 0 {
		return n, nil
	}
	clean := strings.ToLower(strings.TrimSpace(text))
	suffix := strings.TrimLeft(clean, "0123456789_")
	n, err := ParseInt(strings.TrimSuffix(clean, suffix))
	unit, known := sizeUnits[strings.TrimSpace(suffix)]
	switch {
	case err != nil || !known:
		return 0, fmt.Errorf("%.80q is not a size: write a whole number and a unit, such as 64, 1KiB or 2MB", text)
	case n > math.MaxInt64/unit:
		return 0, fmt.Errorf("size %.80q is too large", text)
	}
	return n * unit, nil
}

// ParseInt reads a whole number as TOML writes one, such as 1_000 or 0xff.
// Leading zeros are padding: 010 is ten.
func ParseInt(text string) (int64, error) {
	n, err := strconv.ParseInt(unpadded(text), 0, 64)
	if err != nil {
		return 0, fmt.Errorf("%.80q is not a whole number, or is too large", text)
	}
	return n, nil
}

// ParseUint is [ParseInt] for a number that cannot be negative.
func ParseUint(text string) (uint64, error) {
	n, err := strconv.ParseUint(strings.TrimPrefix(unpadded(text), "+"), 0, 64)
	if err != nil {
		return 0, fmt.Errorf("%.80q is not a whole number of zero or more, or is too large", text)
	}
	return n, nil
}

var padding = regexp.MustCompile(`^([-+]?)(?:0_?)+(\d)`)

func unpadded(text string) string { return padding.ReplaceAllString(strings.TrimSpace(text), "$1$2") }

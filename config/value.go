package config

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/skeinmq/skein/internal/foreign"
	"github.com/skeinmq/skein/jms"
)

// A filePath is absolute. The file's own directory is the base of one written
// as relative.
type filePath string

func (p *filePath) resolve(dir, text string) error {
	switch {
	case strings.ContainsFunc(text, unicode.IsControl): // as in "C:\temp\new"
		return fmt.Errorf("%.80q holds a control character: put a path with backslashes between single quotes", text)
	case strings.HasPrefix(text, "~"):
		return errors.New("only a shell expands ~: write the whole path")
	case !filepath.IsAbs(text):
		text = filepath.Join(dir, text)
	}
	*p = filePath(text)
	return nil
}

// A name is a resource's, or a logical one, in the form that nodes compare.
type name string

func (n *name) UnmarshalText(text []byte) error {
	if inner, err := jms.ParseDestination(string(text)); err == nil {
		return fmt.Errorf("write the bare name %q, without its kind", inner.Name())
	}
	d, err := jms.ParseDestination(string(jms.Queue(string(text))))
	if err != nil {
		return errors.New("a name has 1 to 255 bytes of printable UTF-8")
	}
	if err := foreign.Name(d.Name()); err != nil {
		return err
	}
	*n = name(d.Name())
	return nil
}

type destination jms.Destination

func (d *destination) UnmarshalText(text []byte) error {
	clean, err := jms.ParseDestination(string(text))
	*d = destination(clean)
	return err
}

// keyword sets to the choice that text spells, in any letter case.
func keyword[T ~string](to *T, text []byte, choices ...string) error {
	word := strings.ToLower(string(text))
	if !slices.Contains(choices, word) {
		return fmt.Errorf("%.80q is not one of %s", text, strings.Join(choices, ", "))
	}
	*to = T(word)
	return nil
}

// Numbers refuse zero, which the node would take for its default, and a user
// might mean as no limit.
const orDefault = "or leave the key out for the default"

type count int

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	if *c = count(n); err != nil || n <= 0 {
		return fmt.Errorf("write a whole number above zero, not %.80q, %s", text, orDefault)
	}
	return nil
}

type factor float64

func (f *factor) UnmarshalText(text []byte) error {
	n, err := strconv.ParseFloat(string(text), 64)
	if *f = factor(n); err != nil || !(n >= 1) || math.IsInf(n, 0) {
		return fmt.Errorf("write a number of at least 1, not %.80q", text)
	}
	return nil
}

type size int64

var units = map[string]int64{
	"": 1, "b": 1,
	"k": 1 << 10, "kib": 1 << 10, "kb": 1e3,
	"m": 1 << 20, "mib": 1 << 20, "mb": 1e6,
	"g": 1 << 30, "gib": 1 << 30, "gb": 1e9,
	"t": 1 << 40, "tib": 1 << 40, "tb": 1e12,
}

func (s *size) UnmarshalText(text []byte) error {
	suffix := strings.TrimLeft(string(text), "0123456789")
	n, err := strconv.ParseInt(string(text[:len(text)-len(suffix)]), 10, 64)
	unit := units[strings.ToLower(strings.TrimSpace(suffix))]
	if err != nil || unit == 0 || n == 0 || n > math.MaxInt64/unit {
		return fmt.Errorf(`write a whole size above zero, such as "256MiB", not %.80q, %s`, text, orDefault)
	}
	*s = size(n * unit)
	return nil
}

type duration time.Duration

func (d duration) String() string { return time.Duration(d).String() }

func (d *duration) UnmarshalText(text []byte) error {
	// Only spaces before a unit go, so that "1 5s" is not read as 15s.
	parsed, err := time.ParseDuration(beforeUnit.ReplaceAllString(strings.ToLower(string(text)), "$1$2"))
	if *d = duration(parsed); err != nil || parsed < time.Millisecond {
		return fmt.Errorf(`write a duration of at least 1ms, such as "30s" or "1h30m", not %.80q`, text)
	}
	return nil
}

var beforeUnit = regexp.MustCompile(`\s+(\pL)|(\pL)\s+`)

// A countOrNone or a durationOrNone is negative for "none", as the node has it.
type (
	countOrNone    count
	durationOrNone duration
)

func (c *countOrNone) UnmarshalText(text []byte) error {
	return orNone(c, text, (*count)(c).UnmarshalText)
}

func (d *durationOrNone) UnmarshalText(text []byte) error {
	return orNone(d, text, (*duration)(d).UnmarshalText)
}

func (c countOrNone) String() string    { return noneOr(c < 0, strconv.Itoa(int(c))) }
func (d durationOrNone) String() string { return noneOr(d < 0, duration(d).String()) }

func orNone[T ~int | ~int64](to *T, text []byte, parse func([]byte) error) error {
	if strings.EqualFold(string(text), "none") {
		*to = -1
	} else if err := parse(text); err != nil {
		return fmt.Errorf(`%w; "none" turns it off`, err)
	}
	return nil
}

func noneOr(none bool, text string) string {
	if none {
		return "none"
	}
	return text
}

func texts[T ~string](values []T) (out []string) {
	for _, v := range values {
		out = append(out, string(v))
	}
	return out
}

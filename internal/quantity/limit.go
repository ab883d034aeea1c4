package quantity

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The types in this file are for a node's settings in which zero is a real limit. Each type
// holds the value as the node takes it: a negative number for a limit of zero, and zero for
// the default.
const zero = -1

// readLimit reads a number of zero or more. As for the other settings, "none" and a
// negative number both switch the limit off.
func readLimit[N ~int64](text []byte, parse func(string) (N, error), want string) (N, error) {
	n, err := parse(string(text))
	switch {
	case IsNone(string(text)) || err == nil && n < 0:
		return 0, nil
	case err != nil:
		return 0, fmt.Errorf(`write %s, or "none" for no limit, not %.80q`, want, text)
	case n == 0:
		return zero, nil
	}
	return n, nil
}

// A CountLimit is a whole number, or "none".
type CountLimit int64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *CountLimit) UnmarshalText(text []byte) error {
	n, err := readLimit(text, ParseInt, "a whole number")
	*l = CountLimit(n)
	return err
}

func (l CountLimit) String() string { return strconv.FormatInt(max(int64(l), 0), 10) }

// A SizeLimit is a number of bytes, or "none".
type SizeLimit int64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *SizeLimit) UnmarshalText(text []byte) error {
	parse := ParseSize
	if strings.HasPrefix(strings.TrimSpace(string(text)), "-") {
		parse = ParseInt
	}
	n, err := readLimit(text, parse, `a whole size, such as "256MiB"`)
	*l = SizeLimit(n)
	return err
}

func (l SizeLimit) String() string { return CountLimit(l).String() }

// A DurationLimit is a length of time, or "none".
type DurationLimit time.Duration

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *DurationLimit) UnmarshalText(text []byte) error {
	d, err := readLimit(text, ParseDuration, `a duration, such as "30s", "1h30m" or "7d"`)
	*l = DurationLimit(d)
	return err
}

func (l DurationLimit) String() string { return max(time.Duration(l), 0).String() }

// A MaxPriority is from 0 to 255. With 0, which "none" spells too, priorities make no difference.
type MaxPriority int

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *MaxPriority) UnmarshalText(text []byte) error {
	n, err := ParseInt(string(text))
	switch {
	case IsNone(string(text)) || err == nil && n <= 0:
		n = zero
	case err != nil || n > 255:
		return fmt.Errorf("write a whole number from 0 to 255, not %.80q, %s", text, orDefault)
	}
	*p = MaxPriority(n)
	return nil
}

func (p MaxPriority) String() string { return CountLimit(p).String() }

// Hyphenated returns a keyword of several words, such as drop-oldest, in the form that the
// node takes: in lower case, with hyphens for underscores.
func Hyphenated(text string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text)), "_", "-")
}

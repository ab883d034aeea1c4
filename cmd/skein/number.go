package main

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/internal/quantity"
)

// forever stands for a timeout of "none".
const forever = 100 * 365 * 24 * time.Hour

// A numberReader reads every flag that is a duration or a whole number, so that
// all take the spellings of the node's file.
type numberReader struct{ warnings []error }

// mappers returns the options that put r in place of kong's own readers. A duration's tag
// says what "none" means: with type:"timeout" it means for ever, and otherwise zero. With
// type:"limit", zero means no limit, and draws a warning.
func (r *numberReader) mappers() []kong.Option {
	return []kong.Option{
		kong.TypeMapper(reflect.TypeFor[time.Duration](), r.mapper(readDuration)),
		kong.NamedMapper("timeout", r.mapper(readTimeout)),
		kong.NamedMapper("limit", r.mapper(readLimit)),
		kong.KindMapper(reflect.Int, r.mapper(readInteger)),
		kong.KindMapper(reflect.Int64, r.mapper(readInteger)),
		kong.KindMapper(reflect.Uint16, r.mapper(readInteger)),
		kong.KindMapper(reflect.Uint64, r.mapper(readInteger)),
		kong.TypeMapper(reflect.TypeFor[quantity.Count](), r.mapper(readCount)),
		kong.TypeMapper(reflect.TypeFor[quantity.CountOrNone](), r.mapper(readCount)),
		kong.TypeMapper(reflect.TypeFor[quantity.CountLimit](), r.mapper(readCount)),
		kong.TypeMapper(reflect.TypeFor[quantity.MaxPriority](), r.mapper(readCount)),
	}
}

func (r *numberReader) mapper(read func(text string, to reflect.Value) (warning string, _ error)) kong.MapperFunc {
	return func(ctx *kong.DecodeContext, to reflect.Value) error {
		var text string
		if err := ctx.Scan.PopValueInto("number", &text); err != nil {
			return err
		}
		warning, err := read(text, to)
		if warning != "" {
			r.warnings = append(r.warnings, fmt.Errorf("--%s: %s", ctx.Value.Name, warning))
		}
		return err
	}
}

func readDuration(text string, to reflect.Value) (warning string, err error) {
	var d time.Duration
	if !quantity.IsNone(text) {
		d, err = quantity.ParseDuration(text)
	}
	to.SetInt(int64(d))
	return "", err
}

func readTimeout(text string, to reflect.Value) (warning string, _ error) {
	if quantity.IsNone(text) {
		text = forever.String()
	}
	return readDuration(text, to)
}

func readLimit(text string, to reflect.Value) (warning string, _ error) {
	_, err := readDuration(text, to)
	if to.IsZero() && !quantity.IsNone(text) {
		warning = `zero means no limit here: write "none" for that, or a duration above zero`
	}
	return warning, err
}

func readInteger(text string, to reflect.Value) (warning string, _ error) {
	if to.CanUint() {
		n, err := quantity.ParseUint(text)
		if to.OverflowUint(n) {
			return "", fmt.Errorf("%d is too large", n)
		}
		to.SetUint(n)
		return octalWarning(text), err
	}
	n, err := quantity.ParseInt(text)
	if to.OverflowInt(n) {
		return "", fmt.Errorf("%d is too large", n)
	}
	to.SetInt(n)
	return octalWarning(text), err
}

func readCount(text string, to reflect.Value) (warning string, _ error) {
	return octalWarning(text), to.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
}

// octalWarning is for a number such as 010, which many commands read as eight.
func octalWarning(text string) string {
	decimal, _ := quantity.ParseInt(text)
	if octal, err := strconv.ParseInt(text, 0, 64); err == nil && octal != decimal {
		return fmt.Sprintf("%s is read as %d, and not as octal: write it with no leading zero", text, decimal)
	}
	return ""
}

// byteSize is a flag's number of bytes, such as 64, 1KiB or 2 mb.
type byteSize int

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := quantity.ParseSize(string(text))
	if n > math.MaxInt {
		return fmt.Errorf("size %q is too large", text)
	}
	*s = byteSize(n)
	return err
}

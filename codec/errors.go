package codec

import (
	"errors"
	"fmt"
)

// The classes of this package's errors, for [errors.Is].
var (
	// ErrInvalid means that bytes or a Message break the envelope format.
	ErrInvalid = errors.New("invalid envelope")
	// ErrVersion means that an envelope's version is not 1.
	ErrVersion = errors.New("unknown envelope version")
	// ErrLimit means too many levels, too many values, or too much memory.
	ErrLimit = errors.New("envelope over a limit")
	// ErrMissing means that a property or a map entry is not there.
	ErrMissing = errors.New("no such value")
	// ErrConversion means that a value or a body is not of the type asked for,
	// or does not fit it.
	ErrConversion = errors.New("cannot convert")
)

var (
	errNilMessage = invalid("the message is nil")
	errTruncated  = invalid("it ends in the middle of a value")
	errUnusedByte = invalid("a value starts with 0xc1, which is not msgpack")
	errUTF8       = invalid("a string is not valid UTF-8: send it as bytes")
	errDepth      = fmt.Errorf("%w: nested past the depth limit of %d levels", ErrLimit, maxDepth)
	errValues     = fmt.Errorf("%w: more than %d values", ErrLimit, maxValues)
	errLength     = fmt.Errorf("%w: a string or bytes of 4 GiB or more", ErrLimit)
)

// A FieldError says where in a message an error lies.
type FieldError struct {
	// Path names the field, as in `header.priority`, `properties["n"]` or `body.Items[2]`.
	// Text that came from a peer is quoted and shortened.
	Path string
	Err  error
}

func (e *FieldError) Error() string { return e.Path + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *FieldError) Unwrap() error { return e.Err }

// at puts step in front of err's path. Paths are built as the stack unwinds, so that a call
// that succeeds spends nothing on them.
func at(step string, err error) error {
	if inner, ok := err.(*FieldError); ok { //nolint:errorlint // a wrapped one belongs to a user's own method
		return &FieldError{Path: step + inner.Path, Err: inner.Err}
	}
	return &FieldError{Path: step, Err: err}
}

func atProperty(name string, err error) error {
	return at(fmt.Sprintf("properties[%.40q]", name), err)
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

func unconvertible(format string, args ...any) error {
	return fmt.Errorf("%w %s", ErrConversion, fmt.Sprintf(format, args...))
}

func atKey(key token, err error) error {
	if key.typ == TypeString {
		return at(fmt.Sprintf("[%.40q]", key.data), err)
	}
	return at("["+key.String()+"]", err)
}

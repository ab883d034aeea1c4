package rpc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// A Code is the class of a call's outcome, for programs to act on. The codes are
// gRPC's, and have the same meanings.
type Code string

// The codes.
const (
	OK                 Code = "ok"
	Canceled           Code = "canceled"
	Unknown            Code = "unknown"
	InvalidArgument    Code = "invalid_argument"
	DeadlineExceeded   Code = "deadline_exceeded"
	NotFound           Code = "not_found"
	AlreadyExists      Code = "already_exists"
	PermissionDenied   Code = "permission_denied"
	ResourceExhausted  Code = "resource_exhausted"
	FailedPrecondition Code = "failed_precondition"
	Aborted            Code = "aborted"
	OutOfRange         Code = "out_of_range"
	Unimplemented      Code = "unimplemented"
	Internal           Code = "internal"
	Unavailable        Code = "unavailable"
	DataLoss           Code = "data_loss"
	Unauthenticated    Code = "unauthenticated"
)

// standard returns c if it is the code of an error, and otherwise Unknown.
func (c Code) standard() Code {
	switch c {
	case Canceled, InvalidArgument, DeadlineExceeded, NotFound, AlreadyExists, PermissionDenied, ResourceExhausted,
		FailedPrecondition, Aborted, OutOfRange, Unimplemented, Internal, Unavailable, DataLoss, Unauthenticated:
		return c
	}
	return Unknown
}

// ErrNotHandled is found by [errors.Is] in the error of a call for which no handler has run.
// Such a call is safe to retry. Any other call that fails may have had its effect.
var ErrNotHandled = errors.New("the call was not handled")

// An Error is the failure of a call.
//
// If a handler's error is or wraps an Error that was made on the server, the caller gets its
// Code, Message and Details. Any other error arrives as its text, with the code that [CodeOf]
// gives it.
//
// The exception is the error of a call that the handler itself made. Its code and details are
// about another request, so it arrives as [Unknown], unless it is a deadline or a
// cancellation.
type Error struct {
	// Code is one of this package's codes. Any other code, or OK, is sent as Unknown.
	Code Code
	// Message is for people.
	Message string
	// Details are values by name, for programs. A [Detail] writes and reads one
	// with its type.
	Details map[string]any

	cause     error
	method    string // set if it is the outcome of a call from this process
	unhandled bool
}

// Errorf returns an error with a code, and a message formatted as by [fmt.Errorf].
func Errorf(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: err}
}

// Error returns one line. If the text has characters that a terminal would act on, it is
// quoted.
func (e *Error) Error() string {
	if e == nil {
		return "a nil *rpc.Error"
	}
	text := string(e.Code) + ": " + e.Message
	if e.method != "" {
		text = e.method + ": " + text
	}
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// Unwrap returns the cause of an error that arose in this process, or nil.
func (e *Error) Unwrap() error {
	if e == nil {
		return nil
	}
	return e.cause
}

// Is makes [errors.Is] find [context.DeadlineExceeded] and [context.Canceled] in an Error with
// the matching code, and [ErrNotHandled] in the Error of a call that was not handled.
func (e *Error) Is(target error) bool {
	if e == nil {
		return false
	}
	switch target {
	case context.DeadlineExceeded:
		return e.Code == DeadlineExceeded
	case context.Canceled:
		return e.Code == Canceled
	}
	return target == ErrNotHandled && e.unhandled
}

// CodeOf returns the code of the first [Error] in err's chain. If there is no Error, it
// returns OK for nil, DeadlineExceeded or Canceled for a context's errors, and otherwise
// Unknown.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok && e != nil {
		return e.Code.standard()
	}
	switch {
	case err == nil:
		return OK
	case errors.Is(err, context.DeadlineExceeded):
		return DeadlineExceeded
	case errors.Is(err, context.Canceled):
		return Canceled
	}
	return Unknown
}

// forCaller returns what a caller is to be told of the error of a handler or a [Source].
func forCaller(err error) *Error {
	cause := handled(err)
	e, ok := errors.AsType[*Error](err)
	switch {
	case ok && e == nil:
		return &Error{Code: Internal, Message: "the handler returned a nil *rpc.Error as its error"}
	case ok && e.method == "":
		return &Error{Code: e.Code.standard(), Message: e.Message, Details: e.Details, cause: cause}
	}
	code := CodeOf(err)
	if code != DeadlineExceeded && code != Canceled {
		code = Unknown
	}
	return &Error{Code: code, Message: err.Error(), cause: cause}
}

// handled returns err as the error of a call that may have run. Any ErrNotHandled in err is
// about another call or another attempt, so handled hides it.
func handled(err error) error {
	if !errors.Is(err, ErrNotHandled) {
		return err
	}
	return handledError{err}
}

// A handledError has no Unwrap, through which errors.Is would find ErrNotHandled.
type handledError struct{ err error }

func (e handledError) Error() string { return e.err.Error() }
func (e handledError) Is(target error) bool {
	return target != ErrNotHandled && errors.Is(e.err, target)
}
func (e handledError) As(target any) bool { return errors.As(e.err, target) }

// fromEngine gives a code to an error of the engine, or of a context.
func fromEngine(err error) *Error {
	code := Unavailable
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		code = DeadlineExceeded
	case errors.Is(err, context.Canceled), errors.Is(err, net.ErrClosed):
		code = Canceled
	case errors.Is(err, socket.ErrLimit):
		code = ResourceExhausted
	case errors.Is(err, socket.ErrProtocol):
		code = Internal
	case errors.Is(err, engine.ErrNoStreams), errors.Is(err, engine.ErrNoSignals):
		code = Unimplemented
	}
	return &Error{Code: code, Message: err.Error(), cause: err}
}

// A Detail is a typed value that an [Error] may carry. Like a method, it is shared
// by both sides:
//
//	var OutOfStock = rpc.Detail[Stock]{Name: "shop.OutOfStock"}
//
// Its value travels as msgpack, whatever the method's codec.
type Detail[T any] struct {
	// Name is the value's key in the error's Details.
	Name string
}

// Attach returns a copy of err that carries value.
func (d Detail[T]) Attach(err *Error, value T) *Error {
	attached := *err
	attached.Details = map[string]any{}
	maps.Copy(attached.Details, err.Details)
	attached.Details[d.Name] = value
	return &attached
}

// From returns the value that the first [Error] in err's chain carries. It reports false if
// there is no such value, or the value does not fit a T.
func (d Detail[T]) From(err error) (value T, ok bool) {
	e, ok := errors.AsType[*Error](err)
	if !ok || e == nil {
		return value, false
	}
	untyped, ok := e.Details[d.Name]
	if !ok {
		return value, false
	}
	m, err := codec.Object(untyped)
	if err == nil {
		value, err = codec.DecodeObject[T](m)
	}
	return value, err == nil
}

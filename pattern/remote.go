package pattern

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/callwire"
)

// A RemoteError is the error that a peer's handler returned.
//
// If a handler's error is or wraps a RemoteError, the caller gets just that RemoteError, and
// can act on its Code. Any other error arrives as its text, with no Code. A RemoteError that
// the handler got from a call of its own also arrives with no Code, since its Code is about
// another request.
type RemoteError struct {
	// Code is for programs, and travels in the property "error_code".
	Code string
	// Text is for people, and travels in the Error header.
	Text string

	received bool
}

// The codes that [Handle] and [HandleMessage] give by themselves.
const (
	// CodeBadRequest means that the request could not be decoded, and was not handled.
	CodeBadRequest = "bad_request"
	// CodeInternal means that the handler panicked.
	CodeInternal = "internal"
)

func (e *RemoteError) Error() string {
	if e.Code != "" {
		return fmt.Sprintf("the peer's handler failed with %q: %q", e.Code, e.Text)
	}
	return fmt.Sprintf("the peer's handler failed: %q", e.Text)
}

// ErrorOf returns a [*RemoteError] if reply has an Error header, and otherwise nil.
func ErrorOf(reply *codec.Message) error {
	if reply.Error == "" {
		return nil
	}
	code, _ := reply.Property(callwire.CodeProperty).AsString() // the code is optional
	return &RemoteError{Code: code, Text: reply.Error, received: true}
}

func badRequest(err error) error {
	return &RemoteError{Code: CodeBadRequest, Text: "bad request: " + err.Error()}
}

func errorReply(err error) [][]byte {
	e, ok := errors.AsType[*RemoteError](err)
	if !ok || e.received {
		e = &RemoteError{Text: err.Error()}
	}
	return [][]byte{callwire.Failure(e.Code, cmp.Or(e.Text, e.Code, "unknown error"))}
}

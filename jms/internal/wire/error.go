package wire

import (
	"errors"
	"fmt"
	"strings"
)

// A Code is the class of an [Error]. It is an error itself, for [errors.Is].
type Code string

// The classes of errors.
const (
	Invalid    Code = "invalid"
	NotFound   Code = "not found"
	Denied     Code = "denied"
	InUse      Code = "in use"
	Stale      Code = "stale"
	Full       Code = "full"
	DiskFull   Code = "disk full"
	Unroutable Code = "unroutable"
	Rejected   Code = "rejected"
	// Misplaced says that another home has the partition of the message's group or id.
	Misplaced Code = "misplaced"
	// Draining says that a home takes no new messages. Another home may take them.
	Draining Code = "draining"
	// NoLeader says that a replica set has no leader, or that another replica is the leader.
	NoLeader Code = "no leader"
	// Overflowed says that a queue is at its MaxLength, and rejects new messages. The sender
	// does not wait for room, as it does after Full.
	Overflowed Code = "overflowed"
	// Locked says that a queue belongs to another client's session. It also matches InUse.
	Locked Code = "locked"
	// Unsupported also matches [errors.ErrUnsupported].
	Unsupported Code = "unsupported"
)

func (c Code) Error() string { return string(c) }

// Is makes a class match the wider class that it belongs to.
func (c Code) Is(target error) bool {
	return c == Unsupported && target == errors.ErrUnsupported || c == Locked && target == InUse
}

// An Error is a home's refusal. Nothing of the operation took effect.
type Error struct {
	Code Code   `msgpack:"code"`
	Text string `msgpack:"text"`
}

// Errorf returns an Error of class c.
func (c Code) Errorf(format string, args ...any) *Error {
	return &Error{c, Printable(fmt.Sprintf(format, args...))}
}

// Error returns the text, which may be a peer's, made safe to print.
func (e *Error) Error() string { return Printable(e.Text) }

func (e *Error) Unwrap() error { return e.Code }

// Refusal returns err as an Error. The Error keeps err's own class if err has one, and
// otherwise has the class c.
func (c Code) Refusal(err error) *Error {
	if err == nil {
		return nil
	}
	if own, ok := errors.AsType[Code](err); ok {
		c = own
	}
	return c.Errorf("%v", err)
}

// Err returns e as an error. The error is nil if e is nil.
func (e *Error) Err() error {
	if e == nil {
		return nil
	}
	return e
}

// Denial returns the error for an action that was not allowed.
func Denial(action Action, destination string, why error) error {
	return Denied.Errorf("not allowed to %s: %v", strings.TrimSpace(string(action)+" "+destination), why)
}

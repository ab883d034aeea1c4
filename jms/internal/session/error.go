package session

import (
	"context"
	"errors"
	"strings"
)

// ErrHomeAway refuses an AMQP client's message for a destination that exists, at a node
// whose link has ended.
var ErrHomeAway = errors.New("a home is not linked")

// Plain takes from the end of an error's text a timeout that the client did not set.
func Plain(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return plain{err}
	}
	return err
}

type plain struct{ error }

func (p plain) Unwrap() error { return p.error }

func (p plain) Error() string {
	return strings.TrimSuffix(p.error.Error(), ": "+context.DeadlineExceeded.Error())
}

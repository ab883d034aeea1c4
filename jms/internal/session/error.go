package session

import (
	"context"
	"errors"
	"strings"
)

// ErrHomeAway refuses an AMQP client's message for a destination that exists, at a node
// whose link has ended.
var ErrHomeAway = errors.New("a home is not linked")

// Plain removes "context deadline exceeded" from the end of an error's text. The remote client did
// not set that deadline, so the words would only confuse it.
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

package stomp

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
)

// A claim is what one ACK or NACK settles.
type claim struct {
	from     *subscription
	messages []*unacked
	// reject is nil for an ACK.
	reject func(*jms.Delivery, context.Context) error
}

func (c *conn) handleAck(f *frame.Frame) (err error) {
	var t *transaction
	if f.Has("transaction") {
		if t, err = c.transaction(f); err != nil {
			return err
		}
	}
	k, err := c.claim(f)
	if err != nil || k.from == nil {
		return err
	}
	s := stepFor(f)
	if t != nil {
		t.claims = append(t.claims, k)
		if c.ledger.claims(k.from) > maxClaims {
			return fmt.Errorf("open transactions settle at most %d messages of a subscription", maxClaims)
		}
	} else {
		s = k.settledBy(s)
	}
	c.steps <- s
	k.from.resume()
	return nil
}

func (k *claim) settledBy(s step) step {
	if s.settle = k.reject; s.settle == nil {
		s.settle = (*jms.Delivery).Ack
	}
	for _, u := range k.messages {
		s.deliveries = append(s.deliveries, u.Delivery)
	}
	return s
}

// claim takes the messages that f settles from the ledger. It may have none.
func (c *conn) claim(f *frame.Frame) (claim, error) {
	r := reference{id: cmp.Or(f.Get("id"), f.Get("message-id"))}
	if f.Has("subscription") {
		r.subscription = new(f.Get("subscription"))
	}
	messages := c.ledger.take(r, f.Has("transaction"))
	switch {
	case len(messages) > 0:
		return claim{from: messages[0].from, messages: messages, reject: rejection(f)}, nil
	case !strings.HasPrefix(r.ackID(), ackPrefix):
		return claim{}, fmt.Errorf("no message %.80q waits for %s: give the MESSAGE's ack header as id, or its message-id", r.id, f.Command)
	case f.Has("receipt") || f.Has("transaction"):
		return claim{}, fmt.Errorf("no message %.80q waits for %s: it was settled, or went back to its queue when its subscription or connection ended", r.id, f.Command)
	}
	return claim{}, nil
}

// rejection returns what a NACK does with each of its messages, or nil for an ACK.
func rejection(f *frame.Frame) func(*jms.Delivery, context.Context) error {
	switch {
	case f.Command != "NACK":
		return nil
	case strings.EqualFold(f.Get("requeue"), "false"):
		return func(d *jms.Delivery, ctx context.Context) error {
			return d.DeadLetter(ctx, "refused by a STOMP client")
		}
	}
	return (*jms.Delivery).Reject
}

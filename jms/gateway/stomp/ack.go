package stomp

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
)

// A claim is what one ACK or NACK settles.
type claim struct {
	from     *subscription
	messages []unacked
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
		if k.from.claims += len(k.messages); k.from.claims > maxClaims {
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

// claim finds the messages that f settles. 1.2 names one by its ack header, and
// earlier versions by its id, but clients mix the two.
func (c *conn) claim(f *frame.Frame) (k claim, _ error) {
	if f.Command == "NACK" {
		if k.reject = (*jms.Delivery).Reject; strings.EqualFold(f.Get("requeue"), "false") {
			k.reject = func(d *jms.Delivery, ctx context.Context) error {
				return d.DeadLetter(ctx, "refused by a STOMP client")
			}
		}
	}
	id := cmp.Or(f.Get("id"), f.Get("message-id"))
	text, subscriptionID, found := strings.Cut(id, "@")
	number, err := strconv.ParseUint(text, 10, 64)
	issued := f.Has("id") && found && err == nil && number <= c.lastDelivery.Load()
	if k.from = c.subscriptions[subscriptionID]; issued && k.from != nil {
		if k.messages = k.from.take(func(u unacked) bool { return u.number == number }); k.messages != nil {
			return k, nil
		}
	}
	for _, k.from = range c.subscriptions {
		if !f.Has("subscription") || f.Get("subscription") == k.from.id {
			if k.messages = k.from.take(func(u unacked) bool { return u.ID == id }); k.messages != nil {
				return k, nil
			}
		}
	}
	if issued && !f.Has("receipt") && !f.Has("transaction") {
		return claim{}, nil // it has been settled, or has gone back with its subscription
	}
	return k, fmt.Errorf("no message %.80q waits for %s: give the MESSAGE's ack header as id, or its message-id", id, f.Command)
}

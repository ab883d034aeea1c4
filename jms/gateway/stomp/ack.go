package stomp

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func (c *conn) handleAck(f *frame.Frame) (err error) {
	var t *transaction
	if f.Has("transaction") {
		if t, err = c.transaction(f); err != nil {
			return err
		}
	}
	messages, err := c.named(f)
	if len(messages) == 0 {
		return err
	}
	how := session.Settlement{Kind: wire.Ack, Numbers: numbers(messages)}
	switch {
	case f.Command == "ACK":
	case strings.EqualFold(f.Get("requeue"), "false"):
		how.Kind, how.Reason = wire.Bury, "refused by a STOMP client"
	default:
		how.Kind, how.Reason = wire.Reject, "rejected"
	}
	s := stepFor(f)
	if t == nil {
		s.settlement, s.noSync = how, how.Kind == wire.Ack && !s.wantsReceipt && messages[0].from.unordered
	} else if err := t.claim(messages, how); err != nil {
		return err
	}
	c.steps <- s
	return nil
}

// named takes from the ledger the messages that f settles. There may be none.
func (c *conn) named(f *frame.Frame) ([]*unacked, error) {
	r := reference{id: cmp.Or(f.Get("id"), f.Get("message-id"))}
	if f.Has("subscription") {
		r.subscription = new(f.Get("subscription"))
	}
	messages := c.ledger.take(r)
	switch {
	case len(messages) > 0:
	case !strings.HasPrefix(r.ackID(), ackPrefix):
		return nil, fmt.Errorf("no message %.80q waits for %s: give the MESSAGE's ack header as id, or its message-id", r.id, f.Command)
	case f.Has("receipt") || f.Has("transaction"):
		return nil, fmt.Errorf("no message %.80q waits for %s: it was settled, or went back to its queue when its subscription or connection ended", r.id, f.Command)
	}
	return messages, nil
}

func numbers(messages []*unacked) []uint64 {
	all := make([]uint64, len(messages))
	for i, u := range messages {
		all[i] = u.number
	}
	return all
}

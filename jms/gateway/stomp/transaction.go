package stomp

import (
	"context"
	"errors"
	"fmt"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	maxTransactions = 256
	// maxClaims plus the largest window is less than what a home lets a consumer hold.
	maxClaims = 50_000
)

// A transaction holds what its frames ask for until the commit. After an abort the client
// still has the messages that it settled.
type transaction struct {
	sends  []*codec.Message
	size   int
	claims []claim
}

// A claim is one ACK or NACK in a transaction. Its messages are of one subscription.
type claim struct {
	messages   []*unacked
	settlement session.Settlement
}

func (c *conn) begin(f *frame.Frame) error {
	id := f.Get("transaction")
	switch {
	case id == "" || len(id) > 1024:
		return errors.New("BEGIN needs a transaction header, of up to 1,024 bytes")
	case c.transactions[id] != nil:
		return fmt.Errorf("the transaction %.80q has begun already", id)
	case len(c.transactions) == maxTransactions:
		return fmt.Errorf("a connection has at most %d open transactions", maxTransactions)
	}
	c.transactions[id] = new(transaction)
	return nil
}

func (c *conn) transaction(f *frame.Frame) (*transaction, error) {
	if t := c.transactions[f.Get("transaction")]; t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("no transaction %.80q is open", f.Get("transaction"))
}

func (c *conn) holdSend(f *frame.Frame, m *codec.Message, size int) error {
	t, err := c.transaction(f)
	if err != nil {
		return err
	}
	size += 128 // for the headers that the node adds
	t.size += size
	c.uncommitted += size
	switch {
	case c.uncommitted > jms.MaxMessageSize:
		return fmt.Errorf("the open transactions of a connection send at most %d bytes", jms.MaxMessageSize)
	case len(t.sends) == wire.MaxPayloads:
		return fmt.Errorf("a transaction sends at most %d messages", wire.MaxPayloads)
	}
	t.sends = append(t.sends, m)
	return nil
}

func (t *transaction) claim(messages []*unacked, how session.Settlement) error {
	t.claims = append(t.claims, claim{messages, how})
	if messages[0].from.addClaimed(len(messages)) > maxClaims {
		return fmt.Errorf("open transactions settle at most %d messages of a subscription", maxClaims)
	}
	return nil
}

func (c *conn) handleCommit(f *frame.Frame) error {
	if err := c.awaitEarlierSteps(); err != nil {
		return err
	}
	t, err := c.transaction(f)
	if err != nil {
		return err
	}
	c.forget(f.Get("transaction"))
	repeats, err := c.commit(t)
	if err != nil {
		c.restore(t)
		return session.Plain(err)
	}
	c.sendReceipt(stepFor(f), repeats...)
	return nil
}

// commit returns the ids of the messages that were repeats.
func (c *conn) commit(t *transaction) (repeats []string, _ error) {
	var acks []uint64
	for _, k := range t.claims {
		if k.settlement.Kind == wire.Ack {
			acks = append(acks, k.settlement.Numbers...)
		}
	}
	ctx, cancel := context.WithTimeout(c.ctx, roomWait)
	defer cancel()
	outcomes, err := c.session.Commit(ctx, t.sends, acks)
	if err != nil {
		return nil, err
	}
	for _, outcome := range outcomes {
		if outcome.Repeat {
			repeats = append(repeats, outcome.ID)
		}
	}
	for _, k := range t.claims {
		if k.settlement.Kind != wire.Ack {
			_ = c.session.SettleAndConfirm(k.settlement).Wait(ctx) // if that fails, they come again all the same
		}
	}
	return repeats, nil
}

func (c *conn) abort(f *frame.Frame) error {
	t, err := c.transaction(f)
	if err == nil {
		c.forget(f.Get("transaction"))
		c.restore(t)
	}
	return err
}

// forget ends a transaction, and narrows the windows that its claims have widened. It must be
// called before the commit, because the commit makes room in those windows.
func (c *conn) forget(id string) {
	t := c.transactions[id]
	delete(c.transactions, id)
	c.uncommitted -= t.size
	claimed := map[*subscription]int{} // to narrow a window is a job for its homes, so each is narrowed once
	for _, k := range t.claims {
		claimed[k.messages[0].from] += len(k.messages)
	}
	for s, count := range claimed {
		s.addClaimed(-count)
	}
}

// restore gives the client back the messages of a transaction that was not committed. Messages
// whose subscription has ended go back to their queue.
func (c *conn) restore(t *transaction) {
	for _, k := range t.claims {
		if s := k.messages[0].from; c.subscriptions[s.id] == s {
			c.ledger.add(k.messages...)
		} else {
			c.session.Settle(session.Settlement{Kind: wire.Return, Numbers: k.settlement.Numbers})
		}
	}
}

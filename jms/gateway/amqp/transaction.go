package amqp

import (
	"cmp"
	"errors"
	"slices"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// heldCost is about how much memory a message in a transaction takes, beyond its properties
// and body.
const heldCost = 512

// A transaction is what a channel has done since its last commit or rollback.
type transaction struct {
	messages    []*codec.Message
	mandatory   []*returnable // for each message, or nil
	bytes       int
	settlements []settlement
}

var errNoTransaction = protocol.PreconditionFailed.Errorf("channel is not transactional")

func (ch *channel) selectTransactions() error {
	if ch.confirming {
		return protocol.PreconditionFailed.Errorf("cannot switch from confirm to tx mode")
	}
	ch.transaction = cmp.Or(ch.transaction, new(transaction))
	return nil
}

// holdPublish keeps a message for the commit.
func (ch *channel) holdPublish(m *codec.Message, mandatory *returnable, size int) error {
	s, t := ch.conn.session, ch.transaction
	err := s.Allow(wire.MaySend, m.Destination)
	if err == nil && ch.content.method.Exchange != "" && !s.Reaches(m.Destination) {
		err = jms.ErrNotFound
	}
	if err != nil {
		return ch.topology.Refusal(err, m.Destination)
	}
	if len(t.messages) == wire.MaxPayloads || t.bytes+size > jms.MaxMessageSize {
		return protocol.PreconditionFailed.Errorf("a transaction publishes at most %d messages, and %d bytes", wire.MaxPayloads, jms.MaxMessageSize)
	}
	t.messages, t.mandatory, t.bytes = append(t.messages, m), append(t.mandatory, mandatory), t.bytes+size+heldCost
	return ch.conn.hold(size + heldCost)
}

// takeTransaction returns the channel's transaction, and begins the next.
func (ch *channel) takeTransaction() *transaction {
	t := ch.transaction
	ch.transaction = new(transaction)
	ch.conn.held -= t.bytes
	return t
}

// restore puts the deliveries that t would have settled back in the ledger, so that the client
// holds them again.
func (t *transaction) restore(to *ledger) {
	var entries []entry
	for _, s := range t.settlements {
		entries = append(entries, s.entries...)
	}
	t.settlements = nil
	if len(entries) > 0 {
		to.restore(entries)
	}
}

func (ch *channel) rollback() error {
	if ch.transaction == nil {
		return errNoTransaction
	}
	ch.takeTransaction().restore(&ch.ledger)
	return nil
}

// commit applies the publications and acknowledgements in one atomic write, and then applies
// the rejections.
func (ch *channel) commit() error {
	if ch.transaction == nil {
		return errNoTransaction
	}
	c, t := ch.conn, ch.takeTransaction()
	for _, m := range t.messages {
		envelope.RestartExpiry(m) // as in RabbitMQ, it counts from the commit
	}
	var acks []uint64
	t.settlements = slices.DeleteFunc(t.settlements, func(s settlement) bool {
		if s.kind == wire.Ack {
			acks = append(acks, numbersOf(s.entries)...)
		}
		return s.kind == wire.Ack
	})

	var outcomes []session.Outcome
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		outcomes, err = c.session.Commit(c.ctx, t.messages, acks)
	}()
	c.awaitHome(done, nil)
	<-done
	c.updateBlocked()
	if err != nil {
		t.restore(&ch.ledger)
		c.listener.dropped.Add(uint64(len(t.messages)))
		return commitRefusal(err)
	}

	for _, s := range t.settlements {
		c.session.Settle(s.forSession())
	}
	_ = c.out.write(func(frames []byte) []byte { // if this fails, so does the next read
		for i, outcome := range outcomes {
			if outcome.Unrouted {
				c.listener.unroutable.Add(1)
			}
			if outcome.Unrouted && t.mandatory[i] != nil {
				frames = ch.appendReturn(frames, t.mandatory[i])
			}
		}
		return frames
	})
	return nil
}

func commitRefusal(err error) error {
	err = session.Plain(err)
	switch {
	case errors.Is(err, jms.ErrOutcomeUnknown), // a closed channel would pass for a rollback
		errors.Is(err, jms.ErrNoLeader):
		return protocol.ConnectionForced.Errorf("%v", err)
	case errors.Is(err, jms.ErrDenied):
		return protocol.AccessRefused.Errorf("%v", err)
	}
	return protocol.PreconditionFailed.Errorf("%v", err)
}

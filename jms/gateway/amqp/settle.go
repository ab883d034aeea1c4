package amqp

import (
	"context"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// rejection returns what basic.nack and basic.reject do with a message.
func rejection(requeue bool) wire.Kind {
	if requeue {
		return wire.Recover
	}
	return wire.Bury
}

// settle acts on basic.ack, nack or reject, or adds that to the transaction.
func (ch *channel) settle(kind wire.Kind, tag uint64, multiple bool) error {
	taken, found := ch.ledger.take(tag, multiple)
	switch {
	case !found:
		return protocol.PreconditionFailed.Errorf("unknown delivery tag %d", tag)
	case len(taken) == 0:
	case ch.transaction != nil:
		ch.transaction.settlements = append(ch.transaction.settlements, settlement{kind, taken})
	default:
		ch.conn.session.Settle(settlement{kind, taken}.forSession())
	}
	return nil
}

// A settlement is what one method does with some deliveries.
type settlement struct {
	kind    wire.Kind
	entries []entry
}

func (s settlement) forSession() session.Settlement {
	how := session.Settlement{Kind: s.kind, Numbers: numbersOf(s.entries)}
	if s.kind != wire.Ack {
		how.Reason = "rejected"
	}
	return how
}

func (ch *channel) recover(requeue bool) error {
	if !requeue {
		return protocol.NotImplemented.Errorf("requeue=false")
	}
	ch.requeueAll(wire.Recover, "recovered")
	return nil
}

// requeueAll puts the unsettled messages back in their places, and gives their homes a
// moment to do that, so that the client's next connection finds them.
func (ch *channel) requeueAll(kind wire.Kind, reason string) {
	taken, _ := ch.ledger.take(0, true)
	if len(taken) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ch.conn.ctx, server.Farewell)
	defer cancel()
	// If that fails, they come again all the same.
	_ = ch.conn.session.SettleAndConfirm(session.Settlement{Kind: kind, Reason: reason, Numbers: numbersOf(taken)}).Wait(ctx)
}

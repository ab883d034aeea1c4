package amqp

import (
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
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
	await := ch.conn.requeue(wire.Recover, "recovered", ch.ledger.takeAll())
	await()
	return nil
}

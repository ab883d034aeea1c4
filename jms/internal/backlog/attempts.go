package backlog

import "github.com/skeinmq/skein/jms/internal/schema"

// attempts is a message's Attempts, and whether they are in the store. Only Save writes them,
// so a message that is acknowledged within the same commit costs no write.
type attempts struct {
	schema.Attempts
	stored, unsaved bool
}

// A History says what has happened to a message.
type History struct {
	schema.Attempts
	// Redelivered says that an application may have seen the message.
	Redelivered bool
}

// History returns what has happened to m so far.
func (b *Backlog) History(m *Message) History {
	a, attempted := b.attempts[m.Position]
	a.Deliveries = max(a.Deliveries, m.Deliveries)
	return History{a.Attempts, attempted || a.Deliveries > 0 || m.Redelivered || m.Position.Seq() < b.state.RedeliveredBelow}
}

// SetAttempts records what has happened to the ready message at p. From then on the message
// counts as redelivered.
func (b *Backlog) SetAttempts(p schema.Position, now schema.Attempts) {
	a := b.attempts[p]
	if !a.unsaved {
		b.unsaved = append(b.unsaved, p)
	}
	a.Attempts, a.unsaved = now, true
	b.attempts[p] = a
	b.markChanged()
}

// SetHasConsumer records whether the queue has a consumer. If the node crashes while the queue
// has one, all the queue's messages count as redelivered afterwards, since the last counts of
// deliveries may have been lost.
func (b *Backlog) SetHasConsumer(has bool) {
	b.state.ConsumerState = schema.NoConsumer
	if has {
		b.state.ConsumerState = schema.HasConsumer
	}
	b.markChanged()
}

// Crashed reports whether the node crashed while the queue had a consumer, and no consumer has
// attached since.
func (b *Backlog) Crashed() bool { return b.state.ConsumerState == schema.Crashed }

func (b *Backlog) saveAttempts() {
	for _, p := range b.unsaved {
		if a := b.attempts[p]; a.unsaved {
			b.set.value = a.Append(b.set.value[:0])
			b.set.txn.Set(b.attemptKey(p), b.set.value)
			b.attempts[p] = attempts{Attempts: a.Attempts, stored: true}
		}
	}
	b.unsaved = b.unsaved[:0]
}

func (b *Backlog) forgetAttempts(p schema.Position) {
	if a, ok := b.attempts[p]; ok {
		delete(b.attempts, p)
		if a.stored {
			b.set.txn.Delete(b.attemptKey(p), 0)
		}
	}
}

package backlog

import (
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Hold keeps the ready message m from expiring and from being purged, while a consumer or
// another home has the message. The backlog keeps the pointer m, and updates *m until the
// message is released, removed or moved. A hold is not stored.
func (b *Backlog) Hold(m *Message) { b.HoldFor(m, nil) }

type hold struct {
	*Message
	holder any
}

// HoldFor is Hold with a value for Holder to return.
func (b *Backlog) HoldFor(m *Message, holder any) {
	b.held[m.Position] = hold{m, holder}
	b.heldBytes += uint64(m.Size)
	if b.state.Measured {
		b.heldBodyBytes += b.BodySize(m)
	}
}

// Release ends the hold on m, which keeps its place.
func (b *Backlog) Release(m *Message) {
	b.endHold(m.Position)
	b.due = wire.Earliest(b.due, m.Expires) // the schedule may have skipped m while m was held
}

// IsHeld reports whether the message at p is held.
func (b *Backlog) IsHeld(p schema.Position) bool { return b.held[p].Message != nil }

// Holder returns what HoldFor was given for the message at p, or nil.
func (b *Backlog) Holder(p schema.Position) any { return b.held[p].holder }

// Held returns the number of held messages, and their size.
func (b *Backlog) Held() (messages, bytes uint64) { return uint64(len(b.held)), b.heldBytes }

func (b *Backlog) endHold(p schema.Position) {
	if m := b.held[p].Message; m != nil {
		delete(b.held, p)
		b.heldBytes -= uint64(m.Size)
		if b.state.Measured {
			b.heldBodyBytes -= b.BodySize(m)
		}
	}
}

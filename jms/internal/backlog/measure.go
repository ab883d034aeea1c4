package backlog

import (
	"math"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A backlog adds up its messages' bodies only if it is asked to, since that means decoding
// each. A record that is written meanwhile keeps the result. The messages that were there
// before are measured in steps, and again as they leave.

// A tally says how far the first measuring has got. The sum has the messages before each
// cursor, those that have come since included.
type tally struct {
	ready schema.Position
	aside uint64
}

// SetMeasuring says whether Ready should add up bodies.
func (b *Backlog) SetMeasuring(on bool) {
	if on == b.measures() {
		return
	}
	b.state.Measured, b.state.BodyBytes, b.heldBodyBytes, b.tally = on && b.Len() == 0, 0, 0, nil
	if on && !b.state.Measured {
		b.tally = new(tally)
	}
	b.markChanged()
}

func (b *Backlog) measures() bool { return b.state.Measured || b.tally != nil }

// Measure adds a budget's worth of the messages that were there before SetMeasuring. It
// reports whether none is left.
func (b *Backlog) Measure(budget Budget) (done bool) { return b.tally == nil || b.measure(budget) }

// measure is a function of its own because its budget is allocated as it starts.
func (b *Backlog) measure(budget Budget) (done bool) {
	t := b.tally
	add := func(m *Message) (more bool) {
		b.state.BodyBytes += b.BodySize(m)
		return budget.Spend(m.Size)
	}
	if !b.Scan(t.ready, func(m *Message) bool {
		t.ready = m.Position + 1
		return add(m)
	}) {
		return false
	}
	t.ready = math.MaxUint64
	if !b.ScanAside(t.aside, func(m *Message) bool {
		t.aside = m.Position.Seq() + 1
		return add(m)
	}) {
		return false
	}
	for _, held := range b.held {
		b.heldBodyBytes += b.BodySize(held.Message)
	}
	b.tally, b.state.Measured = nil, true
	b.markChanged()
	return true
}

// Ready returns the number of messages that are neither delayed nor held, and the size
// of their bodies. The size is zero until Measure is done.
func (b *Backlog) Ready() (messages, bodyBytes uint64) {
	if b.state.Measured {
		bodyBytes = b.state.BodyBytes - b.heldBodyBytes
	}
	return b.Free() + b.state.Waiting, bodyBytes
}

// BodySize returns the size of m's own body, without its headers and properties.
func (b *Backlog) BodySize(m *Message) uint64 {
	if m.HeadSize == 0 {
		m.HeadSize = headSize(b.body(m))
	}
	return uint64(max(0, m.Size-m.HeadSize))
}

// headSize counts all of an envelope that cannot be decoded as body. Whoever delivers it
// reports the damage.
func headSize(envelope []byte) int {
	var decoded codec.Message
	if codec.UnmarshalInPlace(envelope, &decoded) != nil {
		return 0
	}
	return len(envelope) - wire.BodySize(&decoded)
}

// share returns what the ready message m adds to the sum.
func (b *Backlog) share(m *Message) uint64 {
	if b.state.Measured || b.tally != nil && m.Position < b.tally.ready {
		return b.BodySize(m)
	}
	return 0
}

// asideShare is share for a message that is set aside under a number.
func (b *Backlog) asideShare(r *schema.Record, seq uint64) uint64 {
	if b.state.Measured || b.tally != nil && seq < b.tally.aside {
		return b.BodySize(&Message{Record: *r})
	}
	return 0
}

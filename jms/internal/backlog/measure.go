package backlog

import (
	"math"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A backlog adds up the sizes of its messages' bodies only if it is asked to, since that means
// decoding each message. A record that is written while measuring is on stores its result. The
// messages that were there before are measured in steps, and once more when they leave.

// A measureProgress says how far the first measuring has got. The sum so far includes every
// message before the two cursors, even one that was put there later.
type measureProgress struct {
	ready schema.Position
	aside uint64
}

// SetMeasuring says whether Ready should add up bodies.
func (b *Backlog) SetMeasuring(on bool) {
	if on == b.measures() {
		return
	}
	b.state.Measured, b.state.BodyBytes, b.heldBodyBytes, b.measuring = on && b.Len() == 0, 0, 0, nil
	if on && !b.state.Measured {
		b.measuring = new(measureProgress)
	}
	b.markChanged()
}

func (b *Backlog) measures() bool { return b.state.Measured || b.measuring != nil }

// Measure measures the messages that were there before SetMeasuring, as many as the budget
// allows. It reports whether all have been measured.
func (b *Backlog) Measure(budget Budget) (done bool) { return b.measuring == nil || b.measure(budget) }

// measure is separate from Measure because its budget escapes to the heap. Measure would pay
// for that allocation on every call.
func (b *Backlog) measure(budget Budget) (done bool) {
	t := b.measuring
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
	b.measuring, b.state.Measured = nil, true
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

// headSize returns how much of an envelope is not its body. An envelope that cannot be decoded
// counts as all body: the damage is reported when the message is delivered.
func headSize(envelope []byte) int {
	var decoded codec.Message
	if codec.UnmarshalInPlace(envelope, &decoded) != nil {
		return 0
	}
	return len(envelope) - wire.BodySize(&decoded)
}

// measuredSize returns what the ready message m contributes to state.BodyBytes.
func (b *Backlog) measuredSize(m *Message) uint64 {
	if b.state.Measured || b.measuring != nil && m.Position < b.measuring.ready {
		return b.BodySize(m)
	}
	return 0
}

// measuredAsideSize is measuredSize for a message that is set aside under the number seq.
func (b *Backlog) measuredAsideSize(r *schema.Record, seq uint64) uint64 {
	if b.state.Measured || b.measuring != nil && seq < b.measuring.aside {
		return b.BodySize(&Message{Record: *r})
	}
	return 0
}

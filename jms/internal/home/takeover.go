package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A node forwards posted messages to its own home as it does to any other: over its link to
// itself, so that Intercept runs with no lock held. But such a message is already in this
// store. So the home takes the message over from the lane, within one turn, and does not write
// the body again. An outbox that has filled the disk can therefore still be emptied.

// ownLane returns the lane of this node's own outbox that sends the send stream in, or nil. It
// first removes from the lane the messages that the send stream has already stored.
func (p *Peer) ownLane(in *sendStream) *lane {
	l := p.home.outbox.sentOn(p, in.id)
	if l == nil || !p.Self {
		return nil
	}
	l.confirm(in.lastStored)
	return l
}

// takeOver stores m, which is the first message of the lane l.
func (p *Peer) takeOver(in *sendStream, m *incoming, l *lane) error {
	h, a := p.home, admission{sendStream: in}
	placed, err := a.route(m)
	if err != nil {
		return err
	}
	a.checkLengths(m, &placed)
	if len(placed.refusers) > 0 {
		return h.enqueueRefused(m, &placed)
	}
	targets := placed.targets
	// One target takes over the stored body, and the others get copies.
	bodyOwner := slices.IndexFunc(targets, func(b *buffer) bool { return !m.changed && b.storage == l.queue.storage && !b.drops() })
	var copied int64 // the bytes of those copies that go to disk
	for i, b := range targets {
		if i != bodyOwner && b.durable() {
			copied += int64(len(m.envelope))
		}
	}
	if copied > 0 && h.disk.txn.Room().Emptying < copied {
		return a.diskFull(m)
	}
	if err := a.checkLimits(&placed); err != nil {
		return err
	}
	in.noteRepeat(&placed, 0)
	if bodyOwner < 0 {
		h.enqueue(m, &placed)
		l.confirm(l.first)
		return nil
	}

	h.recordIDs(m, &placed)
	for i, b := range targets {
		if i != bodyOwner {
			h.enqueueCopy(m, b)
		}
	}
	posted := l.pop()
	r := h.freshRecord(posted)
	var due wire.Millis
	r.Arrived, due = h.arrival(m)
	r.Expires, r.Group = posted.Expires, targets[bodyOwner].groupOf(&m.message)
	l.queue.transfer(posted, targets[bodyOwner], r, due)
	l.queue.counts.Acknowledged++
	return nil
}

package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A node forwards to its own home as to any other, over its link to itself, so
// that Intercept runs with no lock held. But the message is in this store
// already. So the home takes it over from the lane, in one turn, and its body is
// not written again. An outbox that has filled the disk can then still be drained.

// ownLane returns the lane of this node's outbox that sends a stream, or nil. It
// drops from the lane what the stream has stored already.
func (p *Peer) ownLane(in *inboundStream) *lane {
	l := p.home.outbox.sentOn(p, in.id)
	if l == nil || !p.Self {
		return nil
	}
	l.confirm(in.lastStored)
	return l
}

// takeOver stores m, which is the first message of the lane l.
func (p *Peer) takeOver(in *inboundStream, m *incoming, l *lane) error {
	h, a := p.home, admission{stream: in}
	placed, err := a.route(m)
	if err != nil {
		return err
	}
	a.checkLengths(m, &placed)
	if len(placed.refusers) > 0 {
		return h.enqueueRefused(m, &placed)
	}
	targets := placed.targets
	// The heir is the target that gets the stored body.
	heir := slices.IndexFunc(targets, func(b *buffer) bool { return !m.changed && b.storage == l.queue.storage && !b.drops() })
	var copied int64 // to the disk, for the other targets
	for i, b := range targets {
		if i != heir && b.durable() {
			copied += int64(len(m.envelope))
		}
	}
	if copied > 0 && h.disk.txn.Room().Draining < copied {
		return a.diskFull(m)
	}
	if err := a.checkLimits(&placed); err != nil {
		return err
	}
	in.noteRepeat(&placed, 0)
	if heir < 0 {
		h.enqueue(m, &placed)
		l.confirm(l.first)
		return nil
	}

	h.recordIDs(m, &placed)
	for i, b := range targets {
		if i != heir {
			h.enqueueCopy(m, b)
		}
	}
	posted := l.pop()
	r := h.renewed(posted)
	var due wire.Millis
	r.Arrived, due = h.arrival(m)
	r.Expires, r.Group = posted.Expires, targets[heir].groupOf(&m.message)
	l.queue.transfer(posted, targets[heir], r, due)
	l.queue.counts.Acknowledged++
	return nil
}

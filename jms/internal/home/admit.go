package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxCopies bounds the bytes that one message or commit stores, in all its
// queues together, since they must go in one write.
const maxCopies = 512 << 20

// An admission finds room for the messages of one send or commit, which are
// stored all together or not at all.
type admission struct {
	stream *inboundStream
	post   bool
	// freed counts the places that a transaction's acknowledgements free. It may
	// fill those, since a full queue might otherwise wait for it.
	freed  map[*buffer]int
	copies int // bytes so far
}

// admit returns the buffers that m goes to, if they and their disk have room. The
// result is valid until the next call.
func (a *admission) admit(m *incoming) ([]*buffer, error) {
	targets, err := a.route(m)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(targets, (*buffer).durable) && a.stream.peer.home.disk.txn.Room().New < int64(a.copies) {
		return nil, a.diskFull(m)
	}
	return targets, a.checkLimits(targets)
}

// route returns the buffers that m belongs in, and counts its copies.
func (a *admission) route(m *incoming) (targets []*buffer, err error) {
	p := a.stream.peer
	switch {
	case m.refusal != nil:
		return nil, m.refusal
	case a.post:
		targets = []*buffer{p.home.outbox.queueFor(m.destination).buffer}
	default:
		if targets, err = p.home.route(m, p.Node); err != nil {
			return nil, err
		}
	}
	a.copies += len(targets) * len(m.envelope)
	if a.copies > maxCopies {
		return nil, wire.Invalid.Errorf("its copies for all its queues would have %d bytes, and the limit is %d", a.copies, maxCopies)
	}
	return targets, nil
}

// checkLimits refuses a message for a full buffer, and has the stream wait for it.
func (a *admission) checkLimits(targets []*buffer) error {
	for _, b := range targets {
		if a.freed[b] > 0 {
			a.freed[b]--
		} else if b.full() && !b.DropWhenFull {
			a.stream.waitFor(b)
			messages, bytes := b.outlet.occupancy()
			return wire.Full.Errorf("%s is full, with %d messages of %d bytes in all", b.destination, messages, bytes)
		}
	}
	return nil
}

func (a *admission) diskFull(m *incoming) error {
	return wire.DiskFull.Errorf("%s: the disk of node %s is full", m.destination, a.stream.peer.home.id)
}

// enqueue stores a copy of m in each of its targets.
func (h *Home) enqueue(m *incoming, targets []*buffer) {
	if len(targets) == 0 {
		h.unrouted++
	}
	for _, b := range targets {
		h.enqueueCopy(m, b)
	}
}

func (h *Home) enqueueCopy(m *incoming, b *buffer) {
	if b.drops() {
		b.counts.Dropped++
		return
	}
	arrived, due := h.arrival(m)
	b.add(bandOf(&m.message), schema.Record{Arrived: arrived, Expires: expiry(&m.message)}, m.envelope, due)
	if m.message.Persistent {
		b.storage.requireSync()
	}
}

// drops reports whether b would drop a new message.
func (b *buffer) drops() bool { return b.DropWhenFull && b.full() }

// arrival returns when m's wait begins and, if that is yet to come, the same
// time as due.
func (h *Home) arrival(m *incoming) (arrived, due wire.Millis) {
	if at := wire.At(m.message.DeliveryTime); at > h.now {
		return at, at
	}
	return h.now, 0
}

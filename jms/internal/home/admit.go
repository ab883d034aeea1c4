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
	freed map[*buffer]int
	// claimed has the ids of a transaction's messages so far, and is nil for a send.
	claimed map[claim]struct{}
	// coming has what a transaction brings to each queue that may refuse it, and is nil for a send.
	coming map[*buffer]load
	copies int // bytes so far
}

// A placement is where one message goes.
type placement struct {
	targets  []*buffer
	verdicts []verdict // of the dedup windows on its way
	refusers []*buffer // are at their length limits, and not among the targets
}

func (p placement) clone() placement {
	return placement{targets: slices.Clone(p.targets), verdicts: slices.Clone(p.verdicts)}
}

// admit returns where m goes, if those places and their disk have room. The result is
// valid until the next call.
func (a *admission) admit(m *incoming) (placement, error) {
	p, err := a.route(m)
	if err != nil {
		return p, err
	}
	onDisk := slices.ContainsFunc(p.targets, (*buffer).durable) ||
		slices.ContainsFunc(p.verdicts, func(v verdict) bool { return !v.known && v.window.storage.durable() })
	if onDisk && a.stream.peer.home.disk.txn.Room().New < int64(a.copies) {
		return p, a.diskFull(m)
	}
	a.checkLengths(m, &p)
	err = a.checkLimits(&p)
	return p, err
}

// route returns where m belongs, and counts its copies.
func (a *admission) route(m *incoming) (p placement, err error) {
	from := a.stream.peer
	h := from.home
	switch {
	case m.refusal != nil:
		return p, m.refusal
	case a.post:
		p.targets = []*buffer{h.outbox.queueFor(m.destination).buffer}
	default:
		if err := h.checkPartition(m); err != nil {
			return p, err
		}
		if p.targets, err = h.route(m, from.Node); err != nil {
			return p, err
		}
		p.verdicts = empty(h.routing.verdicts)
		a.dropRepeats(m, &p)
		h.routing.verdicts = p.verdicts
	}
	a.copies += len(p.targets) * len(m.envelope)
	if a.copies > maxCopies {
		return p, wire.Invalid.Errorf("its copies for all its queues would have %d bytes, and the limit is %d", a.copies, maxCopies)
	}
	return p, nil
}

// checkLimits refuses a message for a full buffer, and has the stream wait for it.
func (a *admission) checkLimits(p *placement) error {
	for _, b := range p.targets {
		if a.freed[b] > 0 {
			a.freed[b]--
		} else if b.full() && !b.DropWhenFull {
			b.block(a.stream)
			messages, bytes := b.outlet.occupancy()
			return wire.Full.Errorf("%s is full, with %d messages of %d bytes in all", b.destination, messages, bytes)
		}
	}
	return a.checkWindows(p)
}

func (a *admission) diskFull(m *incoming) error { return a.stream.peer.home.diskFull(m.destination) }

func (h *Home) diskFull(destination string) error {
	return wire.DiskFull.Errorf("%s: the disk of node %s is full", destination, h.id)
}

// enqueue stores a copy of m in each of its targets.
func (h *Home) enqueue(m *incoming, p *placement) {
	h.recordIDs(m, p)
	if len(p.targets) == 0 && !p.isRepeat() {
		h.unrouted++
	}
	for _, b := range p.targets {
		h.enqueueCopy(m, b)
	}
}

func (h *Home) enqueueCopy(m *incoming, b *buffer) {
	if b.drops() {
		b.counts.Dropped++
		return
	}
	arrived, due := h.arrival(m)
	if m.groupAndID.Group != "" && wire.IsOutbox(b.Name) {
		// Its home must see it before the later ones of its group, and will delay it.
		arrived, due = h.now, 0
	}
	b.add(m, schema.Record{Arrived: arrived, Expires: expiry(&m.message), Group: b.groupOf(&m.message)}, due)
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

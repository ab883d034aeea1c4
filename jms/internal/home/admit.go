package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxCopies limits the bytes that one message or one commit stores, summed over all its target
// queues. The limit exists because all the copies must go into one write.
const maxCopies = 512 << 20

// An admission decides whether there is room for the messages of one send or one commit. Those
// messages are stored all together or not at all.
type admission struct {
	sendStream *sendStream
	// post says that the messages go to this node's outbox.
	post bool
	// freed counts, for each buffer, the places that a transaction's acknowledgements free. The
	// transaction may fill those places. Otherwise it could wait for ever for a full queue that
	// only its own acknowledgements can empty.
	freed map[*buffer]int
	// seenIDs has the ids of the transaction's messages that have been admitted so far. It is
	// nil for a send.
	seenIDs map[dedupKey]struct{}
	// pending has what the transaction adds to each queue whose length limit may refuse
	// messages. It is nil for a send.
	pending map[*buffer]amount
	copies  int // the bytes of all the copies so far
}

// A placement lists the buffers in which one message is to be stored.
type placement struct {
	targets     []*buffer
	dedupChecks []dedupCheck // one for each dedup window that the message passes
	refusers    []*buffer    // are at their length limits, and are not among the targets
}

func (p placement) clone() placement {
	return placement{targets: slices.Clone(p.targets), dedupChecks: slices.Clone(p.dedupChecks)}
}

// admit returns where m goes, or an error if a target or the disk has no room. The placement is
// valid until the next call.
func (a *admission) admit(m *incoming) (placement, error) {
	p, err := a.route(m)
	if err != nil {
		return p, err
	}
	onDisk := slices.ContainsFunc(p.targets, (*buffer).durable) ||
		slices.ContainsFunc(p.dedupChecks, func(c dedupCheck) bool { return !c.known && c.window.storage.durable() })
	if onDisk && a.sendStream.peer.home.disk.txn.Room().New < int64(a.copies) {
		return p, a.diskFull(m)
	}
	a.checkLengths(m, &p)
	err = a.checkLimits(&p)
	return p, err
}

// route returns where m belongs, and adds the size of its copies to a.copies.
func (a *admission) route(m *incoming) (p placement, err error) {
	from := a.sendStream.peer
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
		p.dedupChecks = empty(h.routing.dedupChecks)
		a.removeRepeatTargets(m, &p)
		h.routing.dedupChecks = p.dedupChecks
	}
	a.copies += len(p.targets) * len(m.envelope)
	if a.copies > maxCopies {
		return p, wire.Invalid.Errorf("its copies for all its queues would have %d bytes, and the limit is %d", a.copies, maxCopies)
	}
	return p, nil
}

// checkLimits refuses a message if one of its targets or dedup windows is full. The send stream
// is then blocked until there is room.
func (a *admission) checkLimits(p *placement) error {
	for _, b := range p.targets {
		if a.freed[b] > 0 {
			a.freed[b]--
		} else if b.full() && !b.DropWhenFull {
			b.block(a.sendStream)
			messages, bytes := b.outlet.occupancy()
			return wire.Full.Errorf("%s is full, with %d messages of %d bytes in all", b.destination, messages, bytes)
		}
	}
	return a.checkWindows(p)
}

func (a *admission) diskFull(m *incoming) error {
	return a.sendStream.peer.home.diskFull(m.destination)
}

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
		// A delay in the outbox would let later messages of the same message group overtake
		// this one. So the message is forwarded at once, and its home delays it.
		arrived, due = h.now, 0
	}
	b.add(m, schema.Record{Arrived: arrived, Expires: expiry(&m.message), Group: b.groupOf(&m.message)}, due)
}

// drops reports whether b would drop a new message because b is full.
func (b *buffer) drops() bool { return b.DropWhenFull && b.full() }

// arrival returns the time at which m starts to wait for a consumer. If m has a delivery time
// in the future, both results are that time. Otherwise due is zero.
func (h *Home) arrival(m *incoming) (arrived, due wire.Millis) {
	if at := wire.At(m.message.DeliveryTime); at > h.now {
		return at, at
	}
	return h.now, 0
}

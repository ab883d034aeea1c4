package home

import (
	"cmp"
	"slices"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// maxCopies bounds the bytes that one message or commit stores, in all its
	// queues together, since they must go in one write.
	maxCopies = 512 << 20
	// maxCollected is how many bytes of messages a turn collects before it writes.
	maxCollected = 32 << 20
)

// send stores what is next in r's stream. It stops at the first refusal, and
// what follows that is then out of order, until the sender comes back to it.
func (p *Peer) send(r *request) {
	h := p.home
	in, err := p.inflow(r)
	if err != nil {
		p.link.End(err) // a refusal would confirm the numbers before it
		p.gone = true
		return
	}
	if r.Seq > in.mark+1 {
		return
	}
	units := len(r.parcels)
	if r.Kind == wire.Commit {
		units = 1
	}
	before, repeats := in.mark, min(units, int(in.mark+1-r.Seq))
	h.repeats += uint64(repeats)
	for i := repeats; i < units && err == nil; i++ {
		if r.Kind == wire.Commit {
			err = p.commit(in, r)
		} else {
			err = p.accept(in, &r.parcels[i], r.Post)
		}
		if err == nil {
			in.mark++
		}
		if h.collected > maxCollected {
			in.save()
			h.apply()
		}
	}
	if in.mark > before {
		in.save()
	}
	if err != nil {
		h.announce()
		p.tell(wire.Op{Kind: wire.Refuse, Stream: r.Stream, Seq: in.mark + 1, Error: wire.Invalid.Refusal(err)})
	} else {
		p.tell(wire.Op{Kind: wire.Confirm, Stream: r.Stream, Seq: in.mark})
	}
}

// accept stores one message in all its queues, or in none.
func (p *Peer) accept(in *inflow, c *parcel, post bool) error {
	queues, err := p.admit(in, c, post, nil)
	if err == nil {
		err = checkCopies(len(queues) * len(c.envelope))
	}
	if err == nil {
		p.home.enqueue(c, queues)
	}
	return err
}

func checkCopies(bytes int) error {
	if bytes > maxCopies {
		return wire.Invalid.Errorf("its copies for all its queues would have %d bytes, and the limit is %d", bytes, maxCopies)
	}
	return nil
}

// commit makes all the changes of a transaction, or none.
func (p *Peer) commit(in *inflow, r *request) error {
	freed := map[*queue]int{}
	for _, held := range r.Acks {
		c := p.consumers[held.Consumer]
		if c == nil || slices.ContainsFunc(held.Tags, func(tag uint64) bool { return c.leases[tag] == nil }) {
			return stale()
		}
		freed[c.queue] += len(slices.Compact(slices.Sorted(slices.Values(held.Tags))))
	}
	targets, copies := make([][]*queue, len(r.parcels)), 0
	for i := range r.parcels {
		queues, err := p.admit(in, &r.parcels[i], r.Post, freed)
		copies += len(queues) * len(r.parcels[i].envelope)
		if err = cmp.Or(err, checkCopies(copies)); err != nil {
			return err
		}
		targets[i] = slices.Clone(queues)
	}

	for _, held := range r.Acks {
		c := p.consumers[held.Consumer]
		for _, tag := range held.Tags {
			if l := c.leases[tag]; l != nil { // a tag may be given twice
				c.acknowledge(l)
			}
		}
		c.queue.shelf.promise()
	}
	for i := range r.parcels {
		p.home.enqueue(&r.parcels[i], targets[i])
	}
	return nil
}

// admit returns the queues that c goes to, if they all have room; the result is
// valid until the next call. A transaction may fill the places that it frees,
// since a full queue might otherwise wait for it.
func (p *Peer) admit(in *inflow, c *parcel, post bool, freed map[*queue]int) (queues []*queue, err error) {
	switch {
	case c.refusal != nil:
		return nil, c.refusal
	case post:
		queues = []*queue{p.home.outboxFor(c.destination)}
	default:
		if queues, err = p.home.route(c, p.link.Node); err != nil {
			return nil, err
		}
	}
	for _, q := range queues {
		if q.shelf.store.Full() {
			return nil, wire.DiskFull.Errorf("%s: the disk of node %s is full", c.destination, p.home.id)
		}
		if freed[q] > 0 {
			freed[q]--
		} else if q.full() && !q.DropWhenFull {
			in.waitFor(q)
			return nil, wire.Full.Errorf("%s is full, with %d messages of %d bytes in all", q.destination(), q.messages, q.bytes)
		}
	}
	return queues, nil
}

func (h *Home) enqueue(c *parcel, queues []*queue) {
	if len(queues) == 0 {
		h.unrouted++
	}
	m := c.message
	r := record{arrived: h.now, expires: expiry(m), envelope: c.envelope}
	h.collected += len(queues) * len(c.envelope)
	for _, q := range queues {
		if q.DropWhenFull && q.full() {
			q.counts.Dropped++
			continue
		}
		q.enqueue(bandOf(m), &r, wire.At(m.DeliveryTime))
		if m.Persistent {
			q.shelf.promise()
		}
	}
}

func bandOf(m *codec.Message) int { return bands - 1 - m.Priority() }

func expiry(m *codec.Message) wire.Millis {
	if m.Expiration.IsZero() {
		return 0
	}
	return max(1, wire.At(m.Expiration))
}

package home

import (
	"bytes"
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// prefetchBytes bounds what a consumer holds and has not started on.
	prefetchBytes = 8 << 20
	// maxConsumers bounds those of one link.
	maxConsumers = 65_536
	maxPolls     = 1024
	// minPrefetchLease lets a consumer give back what it has not started on before
	// the home takes it.
	minPrefetchLease wire.Millis = 1000
)

// A consumer is a peer's attachment to one queue.
type consumer struct {
	peer  *Peer
	id    uint64
	queue *queue
	view  *view
	// timeout, if set, takes the place of its queue's AckTimeout.
	timeout wire.Millis

	credit     int
	round      uint64
	lastTag    uint64
	leases     map[uint64]*lease // by tag
	prefetched int               // bytes

	parcel wire.Op  // what this turn has leased to it
	polls  []uint64 // requests to answer once it has all that it can have
}

func (p *Peer) attach(r *request) error {
	switch {
	case r.Consumer == 0 || p.consumers[r.Consumer] != nil:
		return wire.Invalid.Errorf("consumer %d: give each consumer a new number, from 1", r.Consumer)
	case len(p.consumers) >= maxConsumers:
		return wire.Full.Errorf("a link has at most %d consumers", maxConsumers)
	}
	q, err := p.source(r)
	if err != nil {
		return err
	}
	if q.Exclusive && len(q.views) > 0 {
		if q.Subscription != nil {
			return wire.InUse.Errorf("subscription %s has a consumer, and is not shared", q.Subscription.Name)
		}
		return wire.InUse.Errorf("%s has a consumer, and is exclusive", r.Destination)
	}
	c := &consumer{peer: p, id: r.Consumer, queue: q, timeout: r.Delay, leases: map[uint64]*lease{}}
	if q.Subscription != nil { // its selector was applied on the way in
		c.view = q.viewFor("", nil)
	} else {
		c.view = q.viewFor(r.Selector, r.selector)
	}
	c.view.consumers = append(c.view.consumers, c)
	p.consumers[c.id] = c
	c.grant(r.Credit)
	q.attended = 1
	q.change()
	q.shelf.promise()
	r.reply.Since = q.Since
	return nil
}

// source returns the queue that an attach reads, which it may have to create.
func (p *Peer) source(r *request) (*queue, error) {
	h := p.home
	prefix, name := wire.Split(r.Destination)
	if prefix == wire.TopicPrefix {
		return p.subscribe(r)
	}
	if t, ok := wire.ParseTemporary(r.Destination); ok && h.queues[name] == nil && t.Home == h.id && t.Unique == wire.Replies {
		// It keeps its own dead letters: its owner may be allowed no other queue.
		h.createQueue(h.memory, definition{Queue: wire.Queue{Name: name, AutoDelete: true, DropWhenFull: true, DeadLetters: name}})
	}
	return h.queue(r.Destination)
}

// detach ends c, and frees its messages. If its link was lost, word that it had
// started on one may have been lost too.
func (c *consumer) detach(lost bool) {
	q := c.queue
	for _, l := range c.leases {
		c.takeBack(l, lost, "its consumer went away")
	}
	c.flush(true)
	delete(c.peer.consumers, c.id)
	c.view.consumers = slices.DeleteFunc(c.view.consumers, func(other *consumer) bool { return other == c })
	q.views = slices.DeleteFunc(q.views, func(v *view) bool { return len(v.consumers) == 0 })
	if len(q.views) > 0 {
		return
	}
	q.attended = 0
	if q.change(); q.AutoDelete {
		q.delete()
	}
}

func (c *consumer) grant(credit int) {
	c.credit = min(c.credit+max(0, min(credit, wire.MaxTags)), wire.MaxTags)
	c.queue.stir()
}

// release takes back c's credit and what it has not started on.
func (c *consumer) release(round uint64) {
	c.credit, c.round = 0, round
	for _, l := range c.leases {
		if !l.started {
			c.takeBack(l, false, "")
		}
	}
}

func (c *consumer) ready() bool {
	return c.credit > 0 && len(c.leases) < wire.MaxTags && c.prefetched < prefetchBytes && c.peer.hasRoom(c.queue)
}

// lease gives c the message at p.
func (c *consumer) lease(p position, r *record, deliveries int, redelivered bool) {
	c.credit--
	c.lastTag++
	l := &lease{tag: c.lastTag, position: p, size: len(r.envelope), expires: r.expires, deliveries: deliveries}
	c.leases[l.tag] = l
	c.queue.leased[p] = struct{}{}
	if timeout := c.queue.AckTimeout; timeout >= 0 {
		c.queue.extend(l, max(timeout, minPrefetchLease))
	}
	c.prefetched += l.size
	c.peer.held += l.size
	c.parcel.Attempts = append(c.parcel.Attempts, wire.Attempt{Tag: l.tag, Count: deliveries + 1, Redelivered: redelivered})
	c.parcel.Payloads = append(c.parcel.Payloads, bytes.Clone(r.envelope))
}

// flush sends c what it has been leased. Finished says that the queue has no
// more that c could take.
func (c *consumer) flush(finished bool) {
	if len(c.parcel.Payloads) > 0 {
		c.parcel.Kind, c.parcel.Consumer, c.parcel.Round = wire.Deliver, c.id, c.round
		c.peer.held -= c.parcel.Size() // tell counts it again
		c.peer.tell(c.parcel)
		c.parcel = wire.Op{}
	}
	if _, starved := c.peer.starved[c.queue]; finished && !starved || c.credit == 0 {
		for _, id := range c.polls {
			c.peer.tell(wire.Op{Kind: wire.Reply, ID: id})
		}
		c.polls = nil
	}
}

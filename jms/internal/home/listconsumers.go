package home

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skeinmq/skein/internal/wellknown"
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/topic"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// maxHeldListed limits the held messages that a listing names for one consumer.
	maxHeldListed = 20
	// leasesPerRead is about how many leases can be counted in the time of one read of the store.
	leasesPerRead = 32
)

// ListConsumers fills in reply with the next page of consumers, starting at op's cursor. The
// reply's Since changes whenever earlier cursors become invalid. The caller must first check
// that the peer has the right to ask, and must send the reply.
func (p *Peer) ListConsumers(op, reply *wire.Op) (err error) {
	of := op.Destination
	if of != "" {
		if of, err = wire.CleanListed(of); err != nil {
			return err
		}
	}
	h := p.home
	stopped := h.turn(func() {
		err = h.checkHasConsumers(of)
		if err == nil && p.congested() {
			err = errBackedUp
		}
		if err == nil {
			h.listConsumers(of, op.Cursor, reply)
		}
	})
	return cmp.Or(stopped, err)
}

// checkHasConsumers returns an error if the destination cannot have consumers at this home. So
// a mistyped name is not mistaken for a destination that has no consumer at the moment.
func (h *Home) checkHasConsumers(destination string) error {
	switch prefix, name := wire.Split(destination); {
	case prefix == wire.ExchangePrefix:
		return wire.Invalid.Errorf("%s has no consumers: name a queue that is bound to it", destination)
	case prefix == wire.QueuePrefix && h.bufferNamed(name) == nil && h.outbox.laneNamed(name) == nil,
		prefix == wire.TopicPrefix && !h.topics.overlap(name):
		return h.notHome(destination)
	}
	return nil
}

func (h *Home) listConsumers(of string, cursor uint64, reply *wire.Op) {
	budget, page := backlog.NewBudget(), new(wire.Inspection)
	reply.Since, reply.Inspection = h.opened, page
	for _, e := range h.consumerIndex.from(cursor) {
		if !budget.Left() {
			reply.More, reply.Cursor = true, e.number
			return
		}
		budget.Spend(0)
		// Leave out a passive consumer that holds nothing: it is only kept for its client's
		// next request for a single message.
		if c := e.consumer; c != nil && c.queue.belongsTo(of) && (c.orderEntry != nil || len(c.leases) > 0) {
			page.Consumers = append(page.Consumers, c.describe(&budget))
		}
	}
}

// belongsTo reports whether q is the given destination, or is a subscription that may get that
// destination's messages. Every queue belongs to "".
func (q *queue) belongsTo(destination string) bool {
	prefix, name := wire.Split(destination)
	if prefix == wire.TopicPrefix {
		pattern, isSubscription := strings.CutPrefix(q.destination, wire.TopicPrefix)
		return isSubscription && topic.Overlap(pattern, name)
	}
	return name == "" || name == q.Name
}

// noteAttacher keeps what an attach says about its consumer. Any peer may have written that
// text, so it is made printable.
func (c *consumer) noteAttacher(op *wire.Op) {
	if op.Inspection != nil && op.Inspection.Attacher != nil {
		a := op.Inspection.Attacher
		c.attacher = wire.Attacher{Prefetch: a.Prefetch, Protocol: wire.Printable(a.Protocol), User: wire.Printable(a.User), Address: wire.Printable(a.Address)}
	}
}

func (c *consumer) identity() wire.Identity {
	user, address := c.peer.Link.Identity()
	id := wire.Identity{Number: c.number, Node: c.peer.Node, Protocol: "skein", User: wire.Printable(user), Address: address}
	if a := &c.attacher; a.Protocol != "" {
		if !c.peer.Trusted { // only the peer vouches for the client's user, so name the peer too
			id.Via = strings.TrimPrefix(id.User+"@"+cmp.Or(id.Address, id.Node), "@")
		}
		id.Protocol, id.User, id.Address = a.Protocol, a.User, a.Address
	}
	return id
}

// describe returns c's entry in a listing, and charges what it reads to budget. The entry is
// the same however much of the budget is left.
func (c *consumer) describe(budget *backlog.Budget) wire.Consumer {
	q := c.queue
	d := wire.Consumer{
		Identity: c.identity(), Queue: q.Name, From: q.destination, Selector: c.dispatcher.text, Since: c.since,
		Prefetch: c.attacher.Prefetch, Credit: c.credit, Passive: c.orderEntry == nil, Standby: c.standsBy(),
	}
	if s := q.home.subscriptions[q.Name]; s != nil {
		d.Selector = s.terms.Selector
	}
	if c.attacher.Protocol == "stomp" { // the STOMP listener adds this prefix to the client's selector
		d.Selector = strings.TrimPrefix(d.Selector, wellknown.ConvertStrings)
	}
	budget.Bytes -= len(d.Selector)
	budget.Messages -= len(c.leases) / leasesPerRead

	var oldest []*lease
	for _, l := range c.leases {
		if l.started {
			d.Started++
		}
		if len(oldest) < maxHeldListed || l.tag < oldest[maxHeldListed-1].tag {
			i, _ := slices.BinarySearchFunc(oldest, l, func(a, b *lease) int { return cmp.Compare(a.tag, b.tag) })
			oldest = slices.Insert(oldest, i, l)[:min(len(oldest)+1, maxHeldListed)]
		}
	}
	d.Fetched = len(c.leases) - d.Started

	own := backlog.NewBudget() // reading an id means reading its whole message
	for _, l := range oldest {
		d.HeldSince = wire.Earliest(d.HeldSince, l.since)
		id := strings.Clone(q.backlog.Decode(&l.message).ID)
		d.Held = append(d.Held, wire.HeldMessage{ID: id, Since: l.since, Deadline: l.deadline, Started: l.started, Deliveries: l.attempts.Deliveries})
		budget.Spend(l.message.Size)
		if !own.Spend(l.message.Size) {
			break
		}
	}
	return d
}

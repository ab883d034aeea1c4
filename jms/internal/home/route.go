package home

import (
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A routing is the working memory for routing one message. It is reused for the next message.
type routing struct {
	// number identifies this routing. Each buffer and exchange that the routing reaches is
	// stamped with the number, so that none is added twice.
	number        uint64
	targets       []*buffer
	dedupChecks   []dedupCheck
	bindings      []*binding
	exchanges     []*exchange // in the order in which they were reached
	subscriptions []*subscription
}

// begin readies r for another message.
func (r *routing) begin(h *Home) {
	h.routings++
	r.number, r.targets = h.routings, empty(r.targets)
}

// route returns the buffers in which m belongs, each once. from is the node that sent m. The
// result is valid until the next call.
func (h *Home) route(m *incoming, from string) ([]*buffer, error) {
	r := &h.routing
	r.begin(h)
	switch prefix, name := wire.Split(m.destination); {
	case prefix == wire.QueuePrefix:
		r.toNamed(h, m)
		if len(r.targets) > 0 {
			return r.targets, nil
		}
	case prefix == wire.TopicPrefix && h.topics.has(name):
		h.publish(m, from)
		return r.targets, nil
	case prefix == wire.ExchangePrefix && h.exchanges[name] != nil:
		e := h.exchanges[name]
		if e.Internal {
			return nil, wire.Denied.Errorf("%s is internal: it takes messages only from other exchanges, and dead letters", m.destination)
		}
		r.through(h, e, m)
		if len(r.targets) == 0 {
			return nil, wire.Unroutable.Errorf("no binding of %s at node %s takes the message, whose routing key is %.255q", m.destination, h.id, m.key)
		}
		return r.targets, nil
	}
	if q := h.relayFor(m.destination); q != nil {
		r.targets = append(r.targets, q.buffer)
		return r.targets, nil
	}
	return nil, h.notHome(m.destination)
}

// relayFor returns nil, unless destination is a temporary destination of a linked node that
// uses this home as a relay. It then returns the queue from which that node collects such
// messages.
func (h *Home) relayFor(destination string) *queue {
	t, temporary := wire.ParseTemporary(destination)
	if owner := h.peers[t.Home]; !temporary || t.Unique == wire.Replies || owner == nil || owner.Self || !owner.Has(wire.Relays) {
		return nil
	}
	return h.queues[wire.Temporary{Home: h.id, Owner: t.Home, Unique: wire.Replies}.Name()]
}

// publish routes m to its topic's subscriptions, and to the queues that are bound to the topic.
// No wildcard matches a temporary topic.
func (h *Home) publish(m *incoming, from string) {
	r := &h.routing
	_, temporary := wire.ParseTemporary(m.destination)
	r.subscriptions = h.subscribers.Match(m.key, empty(r.subscriptions))
	for _, s := range r.subscriptions {
		if (!temporary || s.terms.Topic == m.key) && s.wants(m, from) {
			r.targets = append(r.targets, s.buffer)
		}
	}
	if !temporary {
		r.through(h, h.builtin, m)
	}
}

// toNamed adds the queues that m's keys name.
func (r *routing) toNamed(h *Home, m *incoming) {
	r.add(h.queues[m.key])
	for _, name := range m.furtherKeys {
		r.add(h.queues[name])
	}
}

// through adds the queues that the exchange first chooses for m, and those of each further
// exchange that m reaches. An exchange that has no binding for m passes m to its alternate.
func (r *routing) through(h *Home, first *exchange, m *incoming) {
	r.visit(first)
	for i := 0; i < len(r.exchanges); i++ { //nolint:intrange // the slice grows
		e := r.exchanges[i]
		taken := r.follow(e, m, m.key)
		if e.readsKeys() {
			for _, key := range m.furtherKeys {
				taken = r.follow(e, m, key) || taken
			}
		}
		if !taken {
			r.visit(h.exchanges[e.Alternate])
		}
	}
	r.exchanges = empty(r.exchanges)
}

// follow adds the target of each of e's bindings that accepts m under key. It reports whether
// any binding did.
func (r *routing) follow(e *exchange, m *incoming, key string) (taken bool) {
	r.bindings = e.match(m, key, empty(r.bindings))
	for _, b := range r.bindings {
		r.add(b.queue)
		r.visit(b.onward)
	}
	return len(r.bindings) > 0
}

// add makes q a target, unless it is nil or is one already.
func (r *routing) add(q *queue) {
	if q != nil && q.routedIn != r.number {
		q.routedIn, r.targets = r.number, append(r.targets, q.buffer)
	}
}

// visit adds e to the exchanges that are still to be followed, unless e is nil or has been
// reached already.
func (r *routing) visit(e *exchange) {
	if e != nil && e.visited != r.number {
		e.visited, r.exchanges = r.number, append(r.exchanges, e)
	}
}

// queue returns the queue that users know as destination.
func (h *Home) queue(destination string) (*queue, error) {
	name, isQueue := strings.CutPrefix(destination, wire.QueuePrefix)
	if q := h.queues[name]; isQueue && q != nil {
		return q, nil
	}
	return nil, h.notHome(destination)
}

func (h *Home) notHome(destination string) error {
	return wire.NotFound.Errorf("node %s has no %s", h.id, destination)
}

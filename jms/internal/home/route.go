package home

import (
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// routing is the memory that route uses again.
type routing struct {
	// number tells this routing from earlier ones, in the queues and exchanges
	// that it has reached.
	number   uint64
	queues   []*queue
	bindings []*binding
}

// route returns the queues that a message from a node belongs in, each once.
// The result is valid until the next call.
func (h *Home) route(c *parcel, from string) ([]*queue, error) {
	r := &h.routing
	r.number, r.queues = r.number+1, empty(r.queues)
	switch prefix, name := wire.Split(c.destination); {
	case prefix == wire.QueuePrefix:
		q, err := h.queue(c.destination)
		r.queues = append(r.queues, q)
		return r.queues, err
	case prefix == wire.TopicPrefix && h.topics.has(name):
		h.publish(c, from)
		return r.queues, nil
	case prefix == wire.ExchangePrefix && h.exchanges[name] != nil:
		for e := h.exchanges[name]; e != nil && e.visited != r.number; e = h.exchanges[e.Alternate] {
			if r.through(e, c); len(r.queues) > 0 {
				return r.queues, nil
			}
		}
		return nil, wire.Unroutable.Errorf("no binding of %s at node %s takes the message, whose routing key is %q", c.destination, h.id, c.key)
	}
	return nil, h.notHome(c.destination)
}

// publish routes to a topic's subscriptions, and the queues that are bound to it.
func (h *Home) publish(c *parcel, from string) {
	r := &h.routing
	_, temporary := wire.ParseTemporary(c.destination)
	r.queues = slices.DeleteFunc(h.subscribers.Match(c.key, r.queues), func(q *queue) bool {
		s := q.Subscription
		return temporary && s.Topic != c.key || s.NoLocal && q.Owner == from || !q.filter.Match(c.message)
	})
	if !temporary {
		r.through(h.builtin, c)
	}
}

// through adds the queues that e chooses.
func (r *routing) through(e *exchange, c *parcel) {
	e.visited, r.bindings = r.number, e.match(c, empty(r.bindings))
	for _, b := range r.bindings {
		if q := b.queue; q.routed != r.number {
			q.routed, r.queues = r.number, append(r.queues, q)
		}
	}
}

// queue returns the queue that users know as destination.
func (h *Home) queue(destination string) (*queue, error) {
	name, isQueue := strings.CutPrefix(destination, wire.QueuePrefix)
	if q := h.queues[name]; isQueue && q != nil && q.plain() {
		return q, nil
	}
	return nil, h.notHome(destination)
}

// plain reports whether q is neither a subscription nor part of the outbox.
func (q *queue) plain() bool { return q.Subscription == nil && q.For == "" }

func (h *Home) notHome(destination string) error {
	return wire.NotFound.Errorf("node %s has no %s", h.id, destination)
}

package home

import (
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// route returns the queues that a message from a node belongs in, each once.
// The result is valid until the next call.
func (h *Home) route(c *parcel, from string) ([]*queue, error) {
	prefix, name := wire.Split(c.destination)
	switch {
	case prefix != wire.TopicPrefix:
		q, err := h.queue(c.destination)
		h.routed = append(h.routed[:0], q)
		return h.routed, err
	case !h.hasTopic(name):
		return nil, h.notHome(c.destination)
	}
	_, temporary := wire.ParseTemporary(c.destination)
	h.routed = slices.DeleteFunc(h.subscribers.Match(name, h.routed[:0]), func(q *queue) bool {
		s := q.Subscription
		return temporary && s.Topic != name || s.NoLocal && q.Owner == from || !q.filter.Match(c.message)
	})
	return h.routed, nil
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

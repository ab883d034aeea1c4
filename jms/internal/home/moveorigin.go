package home

import (
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/topic"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// An originChecker decides which dead letters in a peer's batch may keep their origins. A
// redrive sends a dead letter to its origin, so the peer must have the right to send there.
type originChecker struct {
	peer    *Peer
	allowed map[string]bool // by origin
}

// allows reports whether m may keep origin. The caller must not hold the Home's lock.
func (c *originChecker) allows(origin string, m *codec.Message) bool {
	if origin == "" {
		return false
	}
	// The outbox forwards a message to the destination in its envelope, with this node's
	// rights. So that destination must be the one that is checked below.
	if postedTo, posted := strings.CutPrefix(origin, wire.OutboxPrefix); posted {
		if sentTo, err := wire.CleanTarget(m.Destination); err != nil || sentTo != postedTo {
			return false
		}
	}
	allowed, checked := c.allowed[origin]
	if !checked {
		source := c.peer.home.sourceOf(wire.QueuePrefix + origin)
		clean, err := wire.Clean(source)
		allowed = err == nil && clean == source && c.peer.allow(wire.MaySend, source) == nil
		c.allowed[origin] = allowed
	}
	return allowed
}

// dateAfterOrigin lets a moved dead letter be redriven to a subscription that is newer than the
// message, provided that the subscription is for the message's topic. It does so by making the
// arrival no earlier than the subscription: see Home.origin.
func (h *Home) dateAfterOrigin(r *schema.Record, m *codec.Message) {
	s := h.subscriptions[r.Origin]
	if name, published := strings.CutPrefix(m.Destination, wire.TopicPrefix); s != nil && published && len(name) <= wire.MaxName && topic.Overlap(s.terms.Topic, name) {
		r.Arrived = max(r.Arrived, s.since)
	}
}

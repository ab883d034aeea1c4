package home

import (
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/topic"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// An originJudge decides which dead letters of a peer's batch may keep their origins. A
// redrive takes a message to its origin, so the peer must have the right to send there.
type originJudge struct {
	peer    *Peer
	allowed map[string]bool // by origin
}

// allows is called with no lock held.
func (j *originJudge) allows(origin string, m *codec.Message) bool {
	if origin == "" {
		return false
	}
	// What the outbox forwards goes where its envelope says, with this node's rights.
	if postedTo, posted := strings.CutPrefix(origin, wire.OutboxPrefix); posted {
		if sentTo, err := wire.CleanTarget(m.Destination); err != nil || sentTo != postedTo {
			return false
		}
	}
	allowed, judged := j.allowed[origin]
	if !judged {
		source := j.peer.home.sourceOf(wire.QueuePrefix + origin)
		clean, err := wire.Clean(source)
		allowed = err == nil && clean == source && j.peer.allow(wire.MaySend, source) == nil
		j.allowed[origin] = allowed
	}
	return allowed
}

// dateAfterOrigin lets a moved dead letter go back to a subscription that is newer than the
// message, if the subscription is for the message's topic: see Home.origin.
func (h *Home) dateAfterOrigin(r *schema.Record, m *codec.Message) {
	s := h.subscriptions[r.Origin]
	if name, published := strings.CutPrefix(m.Destination, wire.TopicPrefix); s != nil && published && len(name) <= wire.MaxName && topic.Overlap(s.terms.Topic, name) {
		r.Arrived = max(r.Arrived, s.since)
	}
}

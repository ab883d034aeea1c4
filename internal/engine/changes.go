package engine

import (
	"slices"

	"github.com/skeinmq/skein/internal/zmtp"
)

// A change is a subscription or a cancellation that a publisher is to be told of.
type change struct {
	prefix    string
	subscribe bool
	first     bool // the publisher does not have the prefix before this
}

// A changeLog holds the changes that a publisher has yet to be sent. It is
// apart from the peer's queue, since Subscribe may neither wait nor drop, and
// is bounded by the subscriptions themselves: when a publisher does not read,
// changes that cancel out are removed.
type changeLog struct {
	changes      []change
	compactedLen int    // its length when last compacted
	sent         uint64 // how many it has given out to be written
}

func (l *changeLog) pending() bool { return len(l.changes) > 0 }

func (l *changeLog) add(c change) {
	l.changes = append(l.changes, c)
	if len(l.changes) > 2*l.compactedLen+1<<16 {
		l.compact()
	}
}

// compact keeps the last change of each prefix, unless that cancels what the
// publisher never heard of.
func (l *changeLog) compact() {
	type history struct {
		unheard bool
		left    int
	}
	prefixes := make(map[string]history)
	for _, c := range l.changes {
		h, seen := prefixes[c.prefix]
		prefixes[c.prefix] = history{unheard: h.unheard || !seen && c.first, left: h.left + 1}
	}
	kept := l.changes[:0]
	for _, c := range l.changes {
		h := prefixes[c.prefix]
		h.left--
		prefixes[c.prefix] = h
		if h.left == 0 && (c.subscribe || !h.unheard) {
			c.first = h.unheard
			kept = append(kept, c)
		}
	}
	l.changes, l.compactedLen = slices.Clone(kept), len(kept)
}

// appendSome moves up to a batch of changes to dst, encoded.
func (l *changeLog) appendSome(dst []byte, legacy bool) []byte {
	for l.pending() && len(dst) < batchSize/2 {
		dst = zmtp.AppendSubscription(dst, l.changes[0].prefix, l.changes[0].subscribe, legacy)
		l.changes = l.changes[1:]
		l.sent++
	}
	if !l.pending() {
		*l = changeLog{sent: l.sent}
	}
	return dst
}

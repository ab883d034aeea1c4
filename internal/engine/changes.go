package engine

import (
	"slices"

	"github.com/skeinmq/skein/internal/zmtp"
)

// A change is a subscription or a cancellation that must be sent to a publisher.
type change struct {
	prefix    string
	subscribe bool
	first     bool // the publisher does not have the prefix before this change
}

// A changeLog holds the changes that have yet to be sent to a publisher. It is separate from
// the peer's send queue, since Subscribe may neither wait nor drop. The subscriptions
// themselves bound its size: when a publisher does not read, the log removes the changes that
// cancel each other out.
type changeLog struct {
	changes      []change
	compactedLen int    // the length of changes after the last compaction
	sent         uint64 // how many changes appendSome has given out
}

func (l *changeLog) pending() bool { return len(l.changes) > 0 }

func (l *changeLog) add(c change) {
	l.changes = append(l.changes, c)
	if len(l.changes) > 2*l.compactedLen+1<<16 {
		l.compact()
	}
}

// compact keeps only the last change of each prefix. It removes that change too if it cancels
// a subscription that the publisher was never sent.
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

package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/dedup"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A dedupKey is a message's id in one dedup window.
type dedupKey struct {
	window *dedupWindow
	digest dedup.Digest
}

// A dedupCheck is the result of looking up a message in one dedup window.
type dedupCheck struct {
	dedupKey
	queue *buffer // nil for a topic's window
	// known says that the window has the id. repeat says that the message is therefore a
	// repeat, which it is unless it is being sent again on purpose.
	known, repeat bool
}

// removeRepeatTargets removes from p's targets each one whose dedup window has m's id. If the
// window of m's topic has the id, it removes all the targets.
func (a *admission) removeRepeatTargets(m *incoming, p *placement) {
	h := a.sendStream.peer.home
	if len(h.dedupWindows) == 0 || m.message.ID == "" {
		return
	}
	if prefix, name := wire.Split(m.destination); prefix == wire.TopicPrefix {
		for _, w := range h.dedupTopics.Match(name, nil) {
			if isReserved(m.destination) && w.destination != m.destination {
				continue // no wildcard matches a temporary topic
			}
			// A declared topic may have wildcards. The same id may be sent once to each topic
			// that matches, so the topic's name is part of the digest.
			if a.checkID(m, p, dedupCheck{dedupKey: dedupKey{w, dedup.DigestOf(name, m.message.ID)}}) {
				p.targets = nil
			}
		}
	}
	p.targets = slices.DeleteFunc(p.targets, func(b *buffer) bool {
		return b.dedup != nil && a.checkID(m, p, dedupCheck{dedupKey: dedupKey{b.dedup, dedup.DigestOf("", m.message.ID)}, queue: b})
	})
}

// checkID looks up the id of c, and adds the completed c to p. It reports whether m is a repeat
// in that window.
func (a *admission) checkID(m *incoming, p *placement, c dedupCheck) bool {
	_, inCommit := a.seenIDs[c.dedupKey]
	c.known = inCommit || c.window.has(c.digest)
	c.repeat = c.known && !m.sentAgain
	if a.seenIDs != nil {
		a.seenIDs[c.dedupKey] = struct{}{}
	}
	p.dedupChecks = append(p.dedupChecks, c)
	return c.repeat
}

// isRepeat reports whether the message is a repeat in any window.
func (p *placement) isRepeat() bool {
	return slices.ContainsFunc(p.dedupChecks, func(c dedupCheck) bool { return c.repeat })
}

// allDrop reports whether there are targets, and every one would drop the message.
func (p *placement) allDrop() bool {
	return len(p.targets) > 0 && !slices.ContainsFunc(p.targets, func(b *buffer) bool { return !b.drops() })
}

// checkWindows refuses a message if a dedup window has no room for its id. The send stream is
// then blocked until there is room.
func (a *admission) checkWindows(p *placement) error {
	for _, c := range p.dedupChecks {
		if w := c.window; !c.known && w.full() {
			a.sendStream.waitAmong(w.blocked)
			return w.errFull()
		}
	}
	return nil
}

// recordIDs adds m's id to its dedup windows, or counts m as a repeat. It must be called before
// m is stored.
func (h *Home) recordIDs(m *incoming, p *placement) {
	for _, c := range p.dedupChecks {
		switch {
		case c.repeat && c.queue != nil:
			c.queue.counts.Repeats++
		case c.known, c.queue != nil && c.queue.drops(), c.queue == nil && p.allDrop():
		default:
			c.window.add(c.digest)
		}
		if m.message.Persistent { // even for a repeat, since the original may not be synced yet
			c.window.storage.requireSync()
		}
	}
	if p.isRepeat() {
		h.repeats++
	}
}

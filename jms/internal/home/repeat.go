package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/dedup"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A claim is a message's id in one dedup window.
type claim struct {
	window *dedupWindow
	digest dedup.Digest
}

// A verdict is what a window says of a message.
type verdict struct {
	claim
	queue *buffer // nil for a topic's window
	// known says that the window has the id. That makes it a repeat, unless its message is
	// sent again on purpose.
	known, repeat bool
}

// dropRepeats takes from p's targets those that have had m's id: all of them, if its
// topic has.
func (a *admission) dropRepeats(m *incoming, p *placement) {
	h := a.stream.peer.home
	if len(h.dedupWindows) == 0 || m.message.ID == "" {
		return
	}
	if prefix, name := wire.Split(m.destination); prefix == wire.TopicPrefix {
		for _, w := range h.dedupTopics.Match(name, nil) {
			if unannounced(m.destination) && w.destination != m.destination {
				continue // no wildcard stands for a temporary topic
			}
			// One message may go to each of the topics that a declaration covers.
			if a.judge(m, p, verdict{claim: claim{w, dedup.DigestOf(name, m.message.ID)}}) {
				p.targets = nil
			}
		}
	}
	p.targets = slices.DeleteFunc(p.targets, func(b *buffer) bool {
		return b.dedup != nil && a.judge(m, p, verdict{claim: claim{b.dedup, dedup.DigestOf("", m.message.ID)}, queue: b})
	})
}

// judge completes v, adds it to p, and reports whether m is a repeat there.
func (a *admission) judge(m *incoming, p *placement, v verdict) bool {
	_, inCommit := a.claimed[v.claim]
	v.known = inCommit || v.window.has(v.digest)
	v.repeat = v.known && !m.sentAgain
	if a.claimed != nil {
		a.claimed[v.claim] = struct{}{}
	}
	p.verdicts = append(p.verdicts, v)
	return v.repeat
}

// isRepeat reports whether some window had the message's id.
func (p *placement) isRepeat() bool {
	return slices.ContainsFunc(p.verdicts, func(v verdict) bool { return v.repeat })
}

// allDrop reports whether there are targets, and every one would drop the message.
func (p *placement) allDrop() bool {
	return len(p.targets) > 0 && !slices.ContainsFunc(p.targets, func(b *buffer) bool { return !b.drops() })
}

// checkWindows refuses a message that a window has no room for, and has the stream wait.
func (a *admission) checkWindows(p *placement) error {
	for _, v := range p.verdicts {
		if w := v.window; !v.known && w.full() {
			a.stream.waitAmong(w.blocked)
			return w.errFull()
		}
	}
	return nil
}

// recordIDs enters m's id in its windows, or counts it as a repeat. It comes before m
// is stored.
func (h *Home) recordIDs(m *incoming, p *placement) {
	for _, v := range p.verdicts {
		switch {
		case v.repeat && v.queue != nil:
			v.queue.counts.Repeats++
		case v.known, v.queue != nil && v.queue.drops(), v.queue == nil && p.allDrop():
		default:
			v.window.add(v.digest)
		}
		if m.message.Persistent { // a repeat too, since its original may not be synced yet
			v.window.storage.requireSync()
		}
	}
	if p.isRepeat() {
		h.repeats++
	}
}

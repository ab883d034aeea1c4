package home

import (
	"container/list"
	"slices"

	"github.com/skeinmq/skein/codec/selector"
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A view's list of messages to look at again is bounded by its share of allRevisits, and
// may always have minRevisits. Past that, the view scans again from the first of them.
const minRevisits, allRevisits = 4096, 2 * wire.MaxTags

// A view is a queue as the consumers with one selector see it. It has judged
// each message before its cursors, and looks again only at those that have come
// back from a lease or become first in their groups, so a backlog is scanned once and not for each delivery.
type view struct {
	queue    *queue
	selector *selector.Selector // nil for every message
	text     string

	consumers map[*consumer]struct{}
	// waiting has the consumers that may be able to take a message, the next one
	// first. So a delivery does not look at those that are busy.
	waiting list.List
	polling map[*consumer]struct{}

	cursors backlog.Cursors
	revisit []schema.Position // in order
	again   backlog.Message   // the one being revisited, which is here to spare an allocation
	// scanning says that a scan is moving a cursor, which must not be set back meanwhile.
	scanning bool
}

// viewFor returns q's view for a selector, which it makes if need be.
func (q *queue) viewFor(text string, s *selector.Selector) *view {
	for _, v := range q.views {
		if v.text == text {
			return v
		}
	}
	v := &view{queue: q, selector: s, text: text, consumers: map[*consumer]struct{}{}, polling: map[*consumer]struct{}{}}
	q.views = append(q.views, v)
	return v
}

// deliver sends v's consumers what they can have, and answers their polls. It
// reports false if it needs another turn for that.
func (v *view) deliver() (finished bool) {
	served, finished := v.leaseMessages()
	for _, c := range served {
		c.sendLeased()
	}
	for c := range v.polling {
		if c.credit == 0 || finished && !c.peer.keepsWaiting(c) {
			c.answerPolls()
		}
	}
	return finished
}

// leaseMessages offers messages in order until they or the credit run out, or
// else its budget does. It returns the consumers that got some.
func (v *view) leaseMessages() (served []*consumer, finished bool) {
	q, budget := v.queue, backlog.NewBudget()
	c := v.nextConsumer()
	offer := func(m *backlog.Message) (more bool) {
		if history, ok := v.admit(m); ok {
			if len(c.leased.Payloads) == 0 {
				served = append(served, c)
			}
			c.lease(m, history)
			v.lineUp(c)
			c = v.nextConsumer()
		}
		return (q.fleeting[m.Position] || budget.Spend(m.Size)) && c != nil // a fleeting one has no later turn
	}
	for c != nil {
		if !budget.Left() {
			return served, false
		}
		if !v.step(offer) {
			// If admit took away the first of a group, the next may have a delay that is over.
			due := q.backlog.Due()
			return served, due == 0 || due > q.home.now || len(q.fleeting) > 0
		}
	}
	return served, true
}

// step offers the next messages that v has not judged, until offer returns false or their
// band ends. It reports false if there are none.
func (v *view) step(offer func(*backlog.Message) (more bool)) (found bool) {
	stored := v.queue.backlog
	switch band, tail := v.nextBand(); {
	case len(v.revisit) > 0 && v.revisit[0].Band() <= band:
		v.again, found = stored.Get(v.revisit[0])
		v.revisit = v.revisit[1:]
		if found {
			offer(&v.again)
		}
	case band == schema.MaxBands:
		return false
	default:
		v.scanning = true
		ended := stored.ScanBand(band, v.cursors.At(band), func(m *backlog.Message) bool {
			v.cursors.Pass(m.Position)
			return offer(m)
		})
		v.scanning = false
		if ended {
			v.cursors.Set(band, tail)
		}
	}
	return true
}

// nextBand returns the first band that has messages which v has not judged, and
// the end of those. With none, the band is schema.MaxBands.
func (v *view) nextBand() (band int, tail uint64) {
	for band := range v.queue.backlog.Bands() {
		if head, tail := v.queue.backlog.Span(band); max(v.cursors.At(band), head) < tail {
			return band, tail
		}
	}
	return schema.MaxBands, 0
}

// nextConsumer returns the first waiting consumer that can take a message. Those
// that cannot are dropped from the list, until they wake.
func (v *view) nextConsumer() *consumer {
	for v.waiting.Len() > 0 && len(v.queue.parked) < maxParked && !v.queue.paused() {
		c := v.waiting.Front().Value.(*consumer)
		if c.ready() {
			return c
		}
		c.stopWaiting()
	}
	return nil
}

// admit reports whether m is free, first in its group, alive and selected. It takes away a message
// that must not be delivered any more.
func (v *view) admit(m *backlog.Message) (history backlog.History, ok bool) {
	q := v.queue
	if q.backlog.IsHeld(m.Position) || q.backlog.Waits(m) {
		return history, false
	}
	history = q.backlog.History(m)
	switch {
	case m.Expired(q.home.now) && !q.fleeting[m.Position]:
		if q.canExpire() {
			q.expire(m)
		}
	case q.deadLetterIfExhausted(m, history.Deliveries, ""): // its last delivery ended with a crash of this node
	default:
		return history, q.selects(v.selector, m)
	}
	return history, false
}

// selects reports whether s matches m as its next consumer would see it.
func (b *buffer) selects(s *selector.Selector, m *backlog.Message) bool {
	if s == nil {
		return true
	}
	decoded, history := b.backlog.Decode(m), b.backlog.History(m)
	decoded.DeliveryCount, decoded.Redelivered = history.Deliveries+1, history.Redelivered
	return s.Match(&decoded)
}

// reopen tells v that the message at p is free again.
func (v *view) reopen(p schema.Position) {
	if p.Seq() >= v.cursors.At(p.Band()) {
		return
	}
	if i, found := slices.BinarySearch(v.revisit, p); !found {
		v.revisit = slices.Insert(v.revisit, i, p)
	}
	if !v.scanning && len(v.revisit) > max(minRevisits, allRevisits/max(1, len(v.queue.views))) {
		for _, p := range v.revisit {
			v.cursors.Rewind(p)
		}
		v.revisit = nil
	}
}

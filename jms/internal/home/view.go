package home

import (
	"slices"

	"github.com/skeinmq/skein/codec/selector"
)

// maxRevisit bounds a view's list of returned messages. Past it, the view scans
// again from the first of them.
const maxRevisit = 4096

// A view is a queue as the consumers with one selector see it. It has judged
// each message before its cursors, and looks again only at those that have come
// back from a lease, so a backlog is scanned once and not for each delivery.
type view struct {
	queue     *queue
	selector  *selector.Selector // nil for every message
	text      string
	consumers []*consumer
	turn      int // of consumers

	cursors [bands]uint64
	revisit []position // in order
}

// viewFor returns q's view for a selector, which it makes if need be.
func (q *queue) viewFor(text string, s *selector.Selector) *view {
	for _, v := range q.views {
		if v.text == text {
			return v
		}
	}
	v := &view{queue: q, selector: s, text: text}
	q.views = append(q.views, v)
	return v
}

// deliver leases messages to the consumers that have credit.
func (q *queue) deliver() {
	for _, v := range q.views {
		finished := v.feed()
		if !finished {
			q.alarm.set(q, q.home.now)
		}
		for _, c := range v.consumers {
			c.flush(finished)
		}
	}
	if len(q.views) > 1 { // let each be first in turn
		q.views = append(q.views[1:], q.views[0])
	}
}

// feed offers messages in order until they or the credit run out, and reports
// false if its budget did first.
func (v *view) feed() bool {
	q, b := v.queue, newBudget()
	for c := v.next(); c != nil && q.home.err == nil; {
		band := 0
		for band < bands && max(v.cursors[band], q.bands[band].head) >= q.bands[band].tail {
			band++
		}
		offer := func(p position, r *record) bool {
			if v.offer(c, p, r) {
				v.turn++
				c = v.next()
			}
			return b.spend(len(r.envelope)) && c != nil
		}
		switch {
		case !b.left():
			return false
		case len(v.revisit) > 0 && v.revisit[0].band() <= band:
			p := v.revisit[0]
			v.revisit = v.revisit[1:]
			if r, found := q.fetch(p); found {
				offer(p, &r)
			}
		case band == bands:
			return true
		default:
			tail := q.bands[band].tail
			if q.scanBand(band, v.cursors[band], func(p position, r *record) bool {
				v.cursors[band] = p.seq() + 1
				return offer(p, r)
			}) {
				v.cursors[band] = tail
			}
		}
	}
	return true
}

// next returns the consumer whose turn it is among those that can take a message.
func (v *view) next() *consumer {
	for range v.consumers {
		v.turn %= len(v.consumers)
		if c := v.consumers[v.turn]; c.ready() {
			return c
		}
		v.turn++
	}
	return nil
}

// offer leases the message at p to c, if it is free, alive and selected.
func (v *view) offer(c *consumer, p position, r *record) bool {
	q := v.queue
	if _, leased := q.leased[p]; leased {
		return false
	}
	deliveries, redelivered := q.history(p, r)
	switch {
	case r.expires != 0 && r.expires <= q.home.now:
		q.expire(p, r)
	case q.exhausted(deliveries): // its last delivery ended with a crash of this node
		q.remove(p, len(r.envelope), r.expires)
		q.bury(p.band(), r, exhaustion(deliveries, ""))
	case q.selects(v.selector, p, r):
		c.lease(p, r, deliveries, redelivered)
		return true
	}
	return false
}

// history returns how often a message has been delivered, and whether it may
// have been at all.
func (q *queue) history(p position, r *record) (deliveries int, redelivered bool) {
	deliveries, attempted := q.attempts[p]
	deliveries = max(deliveries, r.deliveries)
	return deliveries, attempted || deliveries > 0 || p.seq() < q.doubt
}

// selects reports whether s matches a message as its next consumer would see it.
func (q *queue) selects(s *selector.Selector, p position, r *record) bool {
	if s == nil {
		return true
	}
	m := q.home.decodeEnvelope(r.envelope)
	m.DeliveryCount, m.Redelivered = q.history(p, r)
	m.DeliveryCount++
	return s.Match(m)
}

// reopen tells v that the message at p is free again.
func (v *view) reopen(p position) {
	if p.seq() >= v.cursors[p.band()] {
		return
	}
	if i, found := slices.BinarySearch(v.revisit, p); !found {
		v.revisit = slices.Insert(v.revisit, i, p)
	}
	if len(v.revisit) > maxRevisit {
		for _, p := range v.revisit {
			v.cursors[p.band()] = min(v.cursors[p.band()], p.seq())
		}
		v.revisit = nil
	}
}

package home

import (
	"container/list"
	"slices"

	"github.com/skeinmq/skein/codec/selector"
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// The dispatchers of a queue share allRevisits entries for their lists of messages to revisit,
// and each may always have minRevisits. A dispatcher whose list grows longer discards the list,
// and scans again from the first message on it.
const minRevisits, allRevisits = 4096, 2 * wire.MaxTags

// A dispatcher delivers a queue's messages to the consumers that share one selector. It has a
// cursor for each band, and has already examined every message before the cursors. It revisits
// such a message only if the message comes back from a lease, or becomes the first of its
// message group. So a backlog is scanned once for each selector, and not once for each
// delivery.
type dispatcher struct {
	queue    *queue
	selector *selector.Selector // nil for every message
	text     string

	consumers map[*consumer]struct{}
	// waiting has the consumers that may be able to take a message, with the next one first.
	// Busy consumers are not in the list, so a delivery does not look at them.
	waiting list.List
	polling map[*consumer]struct{}

	cursors backlog.Cursors
	revisit []schema.Position // in order
	again   backlog.Message   // the message being revisited, kept here to save an allocation
	// scanning says that a scan is moving a cursor forward, so reopen must not rewind the
	// cursors.
	scanning bool
}

// dispatcherFor returns q's dispatcher for a selector, and creates it if necessary.
func (q *queue) dispatcherFor(text string, s *selector.Selector) *dispatcher {
	for _, d := range q.dispatchers {
		if d.text == text {
			return d
		}
	}
	d := &dispatcher{queue: q, selector: s, text: text, consumers: map[*consumer]struct{}{}, polling: map[*consumer]struct{}{}}
	q.dispatchers = append(q.dispatchers, d)
	return d
}

// deliver sends d's consumers all the messages that they can take, and answers their polls. It
// reports false if it needs another turn to finish.
func (d *dispatcher) deliver() (finished bool) {
	served, finished := d.leaseMessages()
	for _, c := range served {
		c.sendLeased()
	}
	for c := range d.polling {
		if c.credit == 0 || finished && !c.peer.keepsWaiting(c) {
			c.answerPolls()
		}
	}
	return finished
}

// leaseMessages leases messages in order, until the messages, the consumers' credit or the
// budget run out. It returns the consumers that got messages. finished is false if another turn
// is needed.
func (d *dispatcher) leaseMessages() (served []*consumer, finished bool) {
	q, budget := d.queue, backlog.NewBudget()
	c := d.nextConsumer()
	offer := func(m *backlog.Message) (more bool) {
		if history, ok := d.admit(m); ok {
			if len(c.leased.Payloads) == 0 {
				served = append(served, c)
			}
			c.lease(m, history)
			d.addWaiting(c)
			c = d.nextConsumer()
		}
		return (q.expiredOnArrival[m.Position] || budget.Spend(m.Size)) && c != nil // one that has expired cannot wait for a later turn
	}
	for c != nil {
		if !budget.Left() {
			return served, false
		}
		if !d.step(offer) {
			// If admit removed the first message of a message group, the next one may be a
			// delayed message that is already due.
			due := q.backlog.Due()
			return served, due == 0 || due > q.home.now || len(q.expiredOnArrival) > 0
		}
	}
	return served, true
}

// step calls offer for the next messages that d has yet to examine, until offer returns false
// or their band ends. It reports false if there are no such messages.
func (d *dispatcher) step(offer func(*backlog.Message) (more bool)) (found bool) {
	stored := d.queue.backlog
	switch band, tail := d.nextBand(); {
	case len(d.revisit) > 0 && d.revisit[0].Band() <= band:
		d.again, found = stored.Get(d.revisit[0])
		d.revisit = d.revisit[1:]
		if found {
			offer(&d.again)
		}
	case band == schema.MaxBands:
		return false
	default:
		d.scanning = true
		ended := stored.ScanBand(band, d.cursors.At(band), func(m *backlog.Message) bool {
			d.cursors.Pass(m.Position)
			return offer(m)
		})
		d.scanning = false
		if ended {
			d.cursors.Set(band, tail)
		}
	}
	return true
}

// nextBand returns the first band that has messages which d has yet to examine, and that band's
// tail. If there is none, the band is schema.MaxBands.
func (d *dispatcher) nextBand() (band int, tail uint64) {
	for band := range d.queue.backlog.Bands() {
		if head, tail := d.queue.backlog.Span(band); max(d.cursors.At(band), head) < tail {
			return band, tail
		}
	}
	return schema.MaxBands, 0
}

// nextConsumer returns the first waiting consumer that can take a message, or nil. A consumer
// that cannot is removed from the list until it is woken.
func (d *dispatcher) nextConsumer() *consumer {
	for d.waiting.Len() > 0 && len(d.queue.parked) < maxParked && !d.queue.paused() {
		c := d.waiting.Front().Value.(*consumer)
		if c.ready() {
			return c
		}
		c.stopWaiting()
	}
	return nil
}

// admit reports whether m can be delivered: m is not held, is first in its message group, has
// not expired, and matches the selector. admit also expires or dead-letters a message that must
// never be delivered again.
func (d *dispatcher) admit(m *backlog.Message) (history backlog.History, ok bool) {
	q := d.queue
	if q.backlog.IsHeld(m.Position) || q.backlog.Waits(m) {
		return history, false
	}
	history = q.backlog.History(m)
	switch {
	case m.Expired(q.home.now) && !q.expiredOnArrival[m.Position]:
		if q.canExpire() {
			q.expire(m)
		}
	case q.deadLetterIfExhausted(m, history.Deliveries, ""): // its last delivery ended with a crash of this node
	default:
		return history, q.selects(d.selector, m)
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

// reopen tells d that the message at p is free again.
func (d *dispatcher) reopen(p schema.Position) {
	if p.Seq() >= d.cursors.At(p.Band()) {
		return
	}
	if i, found := slices.BinarySearch(d.revisit, p); !found {
		d.revisit = slices.Insert(d.revisit, i, p)
	}
	if !d.scanning && len(d.revisit) > max(minRevisits, allRevisits/max(1, len(d.queue.dispatchers))) {
		for _, p := range d.revisit {
			d.cursors.Rewind(p)
		}
		d.revisit = nil
	}
}

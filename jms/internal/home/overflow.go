package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// lacksRoom reports whether one more message, whose body has size bytes, would take b over its
// length limits after the coming messages have been added. Messages that consumers are about to
// take are not counted. As in RabbitMQ, the new message itself is always counted.
func (b *buffer) lacksRoom(coming amount, size uint64) bool {
	ahead, one := b.ready().plus(coming), amount{1, size}
	if !b.tooLong(ahead.plus(one)) {
		return false
	}
	if takeable := ahead.messages - b.backlog.Waiting(); takeable > 0 {
		taken := b.outlet.demand(takeable)
		ahead = amount{ahead.messages - taken, ahead.bytes - uint64(float64(ahead.bytes)*(float64(taken)/float64(ahead.messages)))}
	}
	return b.tooLong(ahead.plus(one))
}

// lacksRoomFor is lacksRoom for a message that lies in a backlog.
func (b *buffer) lacksRoomFor(in *backlog.Backlog, m *backlog.Message) bool {
	var size uint64
	if b.MaxLengthBytes != 0 {
		size = in.BodySize(m)
	}
	return b.limitsLength() && b.lacksRoom(amount{}, size)
}

// demand returns how many messages q's consumers are ready to take, counting no further than
// upTo. Consumers that have a selector are left out, since they may not want the messages.
func (q *queue) demand(upTo uint64) (count uint64) {
	for _, d := range q.dispatchers {
		for e := d.waiting.Front(); e != nil && d.selector == nil && count < upTo; e = e.Next() {
			if c := e.Value.(*consumer); c.ready() {
				count += uint64(c.credit)
			}
		}
	}
	return min(count, upTo)
}

// checkLengths finds the targets whose length limits refuse m. If m is an AMQP client's, and is
// not part of a commit, the other targets still get m. Otherwise no target does.
func (a *admission) checkLengths(m *incoming, p *placement) {
	for _, b := range p.targets {
		if b.refusesNew() && !a.fits(m, b) {
			p.refusers = append(p.refusers, b)
		}
	}
	switch {
	case len(p.refusers) == 0:
	case m.amqp && a.pending == nil:
		refuses := make(map[*buffer]bool, len(p.refusers))
		for _, b := range p.refusers {
			refuses[b] = true
		}
		p.targets = slices.DeleteFunc(p.targets, func(b *buffer) bool { return refuses[b] })
		// If m is sent again, the queues that refused it must not take it for a repeat.
		p.dedupChecks = slices.DeleteFunc(p.dedupChecks, func(c dedupCheck) bool { return c.queue == nil || refuses[c.queue] })
	default:
		p.targets, p.dedupChecks = nil, nil
	}
}

// fits reports whether b has room for m. In a commit, it also adds m to what is pending for b.
func (a *admission) fits(m *incoming, b *buffer) bool {
	one := amount{messages: 1}
	if b.MaxLengthBytes != 0 {
		one.bytes = uint64(wire.BodySize(&m.message))
	}
	coming := a.pending[b]
	if coming.messages == 0 && b.tooLong(b.ready().plus(one)) {
		b.outlet.catchUp() // a real delivery is more exact than the estimate of demand
	}
	if a.pending != nil {
		a.pending[b] = coming.plus(one)
	}
	return !b.lacksRoom(coming, one.bytes)
}

// overflow returns the error for a message that has at least one refuser.
func (p *placement) overflow() error {
	b := p.refusers[0]
	return wire.Overflowed.Errorf("%s is at its length limit, with %d messages ready", b.destination, b.ready().messages)
}

// enqueueRefused handles a message that some queues refuse. It stores the message in the
// remaining targets, and applies each refuser's Overflow setting.
func (h *Home) enqueueRefused(m *incoming, p *placement) error {
	if len(p.targets) > 0 {
		h.enqueue(m, p)
	}
	for _, b := range p.refusers {
		switch {
		case b.Overflow == wire.RejectNew && !m.amqp: // no drop: the sender is told, which an AMQP client may not be
		case b.Overflow == wire.RejectNew, b.DropDeadLetters, b.full(), b.storage.txn.Room().New < int64(len(m.envelope)):
			b.counts.Dropped++
		default:
			b.add(m, markForDeadLetter(schema.Record{Arrived: h.now}), h.now)
		}
	}
	return p.overflow()
}

// markForDeadLetter returns r as the record of a message that a queue takes only to dead-letter
// it. The message must be stored as delayed, so that no consumer sees it.
func markForDeadLetter(r schema.Record) schema.Record {
	r.DeadLetterReason, r.Cause = overflowReason, schema.Overflowed
	return r
}

package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// lacksRoom reports whether one more message, with a body of some size, would take b over its
// limits once some others have come. It leaves out of those, and of the ready ones, as many as
// consumers are about to take. As in RabbitMQ, the message itself must fit in any case.
func (b *buffer) lacksRoom(coming load, size uint64) bool {
	ahead, one := b.ready().plus(coming), load{1, size}
	if !b.tooLong(ahead.plus(one)) {
		return false
	}
	if takeable := ahead.messages - b.backlog.Waiting(); takeable > 0 {
		taken := b.outlet.demand(takeable)
		ahead = load{ahead.messages - taken, ahead.bytes - uint64(float64(ahead.bytes)*(float64(taken)/float64(ahead.messages)))}
	}
	return b.tooLong(ahead.plus(one))
}

// lacksRoomFor is lacksRoom for a message that lies in a backlog.
func (b *buffer) lacksRoomFor(in *backlog.Backlog, m *backlog.Message) bool {
	var size uint64
	if b.MaxLengthBytes != 0 {
		size = in.BodySize(m)
	}
	return b.limitsLength() && b.lacksRoom(load{}, size)
}

// demand returns for how many messages of any kind q's consumers are ready, up to a number.
func (q *queue) demand(upTo uint64) (count uint64) {
	for _, v := range q.views {
		for e := v.waiting.Front(); e != nil && v.selector == nil && count < upTo; e = e.Next() {
			if c := e.Value.(*consumer); c.ready() {
				count += uint64(c.credit)
			}
		}
	}
	return min(count, upTo)
}

// checkLengths finds the targets that refuse m. The others still get an AMQP client's
// message, unless it is part of a commit.
func (a *admission) checkLengths(m *incoming, p *placement) {
	for _, b := range p.targets {
		if b.refusesNew() && !a.fits(m, b) {
			p.refusers = append(p.refusers, b)
		}
	}
	switch {
	case len(p.refusers) == 0:
	case m.amqp && a.coming == nil:
		refuses := make(map[*buffer]bool, len(p.refusers))
		for _, b := range p.refusers {
			refuses[b] = true
		}
		p.targets = slices.DeleteFunc(p.targets, func(b *buffer) bool { return refuses[b] })
		// Where it is missing, it must be no repeat if it is sent again.
		p.verdicts = slices.DeleteFunc(p.verdicts, func(v verdict) bool { return v.queue == nil || refuses[v.queue] })
	default:
		p.targets, p.verdicts = nil, nil
	}
}

// fits reports whether b has room for m, and counts m among what a commit brings there.
func (a *admission) fits(m *incoming, b *buffer) bool {
	one := load{messages: 1}
	if b.MaxLengthBytes != 0 {
		one.bytes = uint64(wire.BodySize(&m.message))
	}
	coming := a.coming[b]
	if coming.messages == 0 && b.tooLong(b.ready().plus(one)) {
		b.outlet.catchUp() // which knows better than demand what consumers take
	}
	if a.coming != nil {
		a.coming[b] = coming.plus(one)
	}
	return !b.lacksRoom(coming, one.bytes)
}

// overflow returns why a message is refused, which has some refusers.
func (p *placement) overflow() error {
	b := p.refusers[0]
	return wire.Overflowed.Errorf("%s is at its length limit, with %d messages ready", b.destination, b.ready().messages)
}

// enqueueRefused does what is left to do with a message that some queues refuse.
func (h *Home) enqueueRefused(m *incoming, p *placement) error {
	if len(p.targets) > 0 {
		h.enqueue(m, p)
	}
	for _, b := range p.refusers {
		switch {
		case b.Overflow == wire.RejectNew && !m.amqp: // its sender hears of it, as an AMQP client may not
		case b.Overflow == wire.RejectNew, b.DropDeadLetters, b.full(), b.storage.txn.Room().New < int64(len(m.envelope)):
			b.counts.Dropped++
		default:
			b.add(m, condemned(schema.Record{Arrived: h.now}), h.now)
		}
	}
	return p.overflow()
}

// condemned returns r for a message that a queue takes only to dead-letter it. It must be
// stored as delayed, so that no consumer sees it.
func condemned(r schema.Record) schema.Record {
	r.DeadLetterReason, r.Cause = overflowReason, schema.Overflowed
	return r
}

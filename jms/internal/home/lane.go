package home

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"

	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// diskRetry is how long a lane waits after a home's disk was full.
	diskRetry wire.Millis = 1000
	// forgetfulLaneWait is how long it waits for a home that has no directory.
	forgetfulLaneWait wire.Millis = 60_000
)

// A lane is the queue of the messages that are bound to one home, since it may
// have them already. They lie in one band, and are numbered by their order in
// the lane's stream. The stream is synced before they are sent, and is replaced
// only on the home's word of how far it took them. So a message sent again, after
// any crash, has the number that it had before.
//
// This struct is what a queue of the outbox keeps in memory only.
type lane struct {
	via    *Peer       // the link that it has sent on, and waits for
	full   bool        // it waits for room, not for a confirmation
	window int         // how many to send at once; zero for all
	retry  wire.Millis // when to send again
	giveUp wire.Millis // when a home with no directory counts as gone
	idle   wire.Millis // when an empty queue goes
	last   string      // the home that a destination's queue last loaded
}

// load moves a batch from a destination's queue to its lane for a home, if that
// is empty.
func (q *queue) load(to *Peer) {
	h, home := q.home, to.link.Node
	name := wire.LanePrefix + home + "/" + q.For
	l := h.queues[name]
	if l == nil {
		l = h.createQueue(h.main, definition{Queue: wire.Queue{Name: name}, For: q.For, Home: home, Forgetful: !to.link.Durable})
	}
	b, size := newBudget(), 0
	if l.messages > l.delayed || l.delayed >= uint64(b.messages) { // the delayed wait for the dead-letter queue
		return
	}
	q.scan(0, func(p position, r *record) bool {
		if r.expires != 0 && r.expires <= h.now {
			q.expire(p, r)
		} else if size += len(r.envelope); size > wire.MaxBytes {
			return false
		} else {
			q.remove(p, len(r.envelope), r.expires)
			l.enqueue(0, &record{arrived: r.arrived, envelope: r.envelope}, 0)
		}
		return b.spend(len(r.envelope))
	})
	q.lane.last = home
	l.renumber()
}

// renumber starts a new stream, in which the first message is number 1.
func (q *queue) renumber() {
	q.Stream = rand.Text()
	q.save()
	q.shelf.promise()
	q.stir()
}

// transmit sends a lane's messages, unless it is waiting for something.
func (q *queue) transmit() {
	h := q.home
	p := h.peers[q.Home]
	if q.lane.retry > h.now {
		q.alarm.set(q, q.lane.retry)
		return
	}
	if p == nil {
		q.miss()
		return
	}
	// It sends also to one that is a home no more: only that can say what it took.
	if q.lane.giveUp = 0; q.lane.via != nil || !p.hasRoom(q) {
		return
	}
	op := wire.Op{Kind: wire.Send, Stream: q.Stream, Seq: 1}
	q.scan(0, func(_ position, r *record) bool {
		op.Payloads = append(op.Payloads, bytes.Clone(r.envelope))
		return len(op.Payloads) != q.lane.window
	})
	if len(op.Payloads) > 0 {
		q.lane.via, h.outbox.streams[q.Stream] = p, q
		p.tell(op)
	}
}

// miss dead-letters a lane's messages once their home is not coming back.
func (q *queue) miss() {
	h := q.home
	if !q.Forgetful {
		return
	}
	if q.lane.giveUp = cmp.Or(q.lane.giveUp, h.now+forgetfulLaneWait); q.lane.giveUp > h.now {
		q.alarm.set(q, q.lane.giveUp)
		return
	}
	q.scan(0, func(at position, r *record) bool {
		q.remove(at, len(r.envelope), 0)
		q.bury(0, r, "outcome unknown: node "+q.Home+" has no directory, and went away before it confirmed")
		return true
	})
}

// unload gives a lane's messages back to their destination's queue, for any
// home to take, and returns how many.
func (q *queue) unload() (count int64) {
	h := q.home
	source := h.outboxFor(q.For)
	q.scan(0, func(at position, r *record) bool {
		m := h.decodeEnvelope(r.envelope)
		q.remove(at, len(r.envelope), 0)
		source.put(bandOf(m), &record{arrived: r.arrived, expires: expiry(m), envelope: r.envelope}, 0)
		count++
		return true
	})
	return count
}

// stirSource lets a lane's destination load it again.
func (q *queue) stirSource() {
	if source := q.home.queues[wire.OutboxPrefix+q.For]; source != nil {
		source.stir()
	}
}

// hear acts on a home's answer to a lane.
func (q *queue) hear(op *wire.Op) {
	h, p := q.home, q.lane.via
	taken, refused, homeless := op.Seq, false, false
	switch {
	case op.Kind == wire.Room && q.lane.full:
		q.lane.via, q.lane.full = nil, false
		q.stir()
		return
	case op.Kind == wire.Room || op.Seq == 0:
		return
	case op.Kind == wire.Confirm:
		q.lane.window *= 2
	case errors.Is(op.Error.Err(), wire.Full): // the stream stays, for the home to call it
		q.lane.full = true
		return
	case errors.Is(op.Error.Err(), wire.DiskFull):
		taken, q.lane.retry = taken-1, h.now+diskRetry
	case errors.Is(op.Error.Err(), wire.NotFound) && !p.offer.Takes(q.For):
		taken, homeless = taken-1, true
	default:
		// If the others are refused too, that should not cost a batch for each.
		taken, refused, q.lane.window = taken-1, true, 1
	}

	q.scan(0, func(at position, r *record) bool {
		if taken == 0 && !refused {
			return false
		}
		q.remove(at, len(r.envelope), 0)
		if taken == 0 {
			q.bury(0, r, "refused: "+errorText(op.Error))
			return false
		}
		taken--
		q.counts.Acknowledged++
		return true
	})
	if homeless {
		q.unload()
	}
	if q.lane.via = nil; q.lane.window > newBudget().messages {
		q.lane.window = 0
	}
	ended := q.Stream
	delete(h.outbox.streams, ended)
	q.renumber()
	p.tell(wire.Op{Kind: wire.Forget, Stream: ended})
	q.stirSource()
}

func errorText(e *wire.Error) string {
	if e == nil {
		return "no reason given"
	}
	return e.Error()
}

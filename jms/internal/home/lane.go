package home

import (
	"bytes"
	"crypto/rand"
	"errors"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// diskRetry is how long a lane waits after a home's disk was full.
const diskRetry wire.Millis = 1000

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
	idle   wire.Millis // when an empty queue goes
	last   string      // the home that a destination's queue last loaded
}

// load moves a batch from a destination's queue to its lane for a home, if that
// is empty.
func (q *queue) load(home string) {
	h := q.home
	name := wire.LanePrefix + home + "/" + q.For
	l := h.queues[name]
	if l == nil {
		l = h.createQueue(h.main, definition{Queue: wire.Queue{Name: name}, For: q.For, Home: home})
	}
	if l.messages > l.delayed { // the delayed wait for the dead-letter queue
		return
	}
	b, size := newBudget(), 0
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
	if q.lane.via != nil || p == nil || !p.offer.Takes(q.For) || !p.hasRoom(q) {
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

// hear acts on a home's answer to a lane.
func (q *queue) hear(op *wire.Op) {
	h, p := q.home, q.lane.via
	taken, refused := op.Seq, false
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
	if q.lane.via = nil; q.lane.window > newBudget().messages {
		q.lane.window = 0
	}
	ended := q.Stream
	delete(h.outbox.streams, ended)
	q.renumber()
	p.tell(wire.Op{Kind: wire.Forget, Stream: ended})
	if source := h.queues[wire.OutboxPrefix+q.For]; source != nil {
		source.stir()
	}
}

func errorText(e *wire.Error) string {
	if e == nil {
		return "no reason given"
	}
	return e.Error()
}

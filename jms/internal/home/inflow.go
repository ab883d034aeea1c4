package home

import (
	"cmp"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// maxInflows bounds the streams of one link.
	maxInflows = 1 << 18
	// markLife is how long a mark outlives its stream's last message, if its
	// sender never says that it may be forgotten.
	markLife   = 30 * 24 * time.Hour
	sweepEvery = 24 * time.Hour
	// roomDelay is how long a little room may stand before senders hear of it.
	roomDelay wire.Millis = 100
)

// An inflow is a stream of sends as its home sees it. Its mark is the last
// number taken, and is stored in the same write as that message: whatever comes
// again up to the mark is a repeat.
type inflow struct {
	peer    *Peer
	stream  string
	mark    uint64
	awaited *queue // the full queue that it was last refused by
}

// inflow returns the stream of r. A stream's first send on a link is the first
// that its sender has no confirmation of, so all before that are taken.
func (p *Peer) inflow(r *request) (*inflow, error) {
	in := p.inflows[r.Stream]
	switch {
	case r.refusal != nil:
		return nil, r.refusal
	case in != nil:
		return in, nil
	case len(p.inflows) >= maxInflows:
		return nil, wire.Invalid.Errorf("a link has at most %d streams: forget those that have ended", maxInflows)
	}
	in = &inflow{peer: p, stream: r.Stream}
	if data, found := p.home.main.get(nameKey(markKeys, r.Stream)); found {
		p.home.decodeNumbers(data, &in.mark)
	}
	in.mark = max(in.mark, r.Seq-1)
	p.inflows[r.Stream] = in
	return in, nil
}

func (in *inflow) save() {
	h := in.peer.home
	h.main.batch.Set(nameKey(markKeys, in.stream), appendNumbers(nil, in.mark, uint64(h.now)))
}

func (p *Peer) forget(stream string) {
	if in := p.inflows[stream]; in != nil {
		in.stopWaiting()
		delete(p.inflows, stream)
	}
	p.home.main.batch.Delete(nameKey(markKeys, stream))
}

func (in *inflow) waitFor(q *queue) {
	in.stopWaiting()
	in.awaited = q
	q.blocked[in] = struct{}{}
}

func (in *inflow) stopWaiting() {
	if in.awaited != nil {
		delete(in.awaited.blocked, in)
		in.awaited = nil
	}
}

// offerRoom wakes senders once there is some room to fill, or any room has stood
// for a while. At each free place, a saturated queue would pay a round trip for
// every message.
func (q *queue) offerRoom() {
	if len(q.blocked) == 0 || q.full() {
		return
	}
	q.wakeBy = cmp.Or(q.wakeBy, q.home.now+roomDelay)
	if q.wakeBy <= q.home.now || q.messages < uint64(q.MaxMessages-q.MaxMessages/16) && q.bytes < uint64(q.MaxBytes-q.MaxBytes/16) {
		q.unblock()
	} else {
		q.alarm.set(q, q.wakeBy)
	}
}

// unblock tells the streams that wait for q to try again.
func (q *queue) unblock() {
	q.wakeBy = 0
	for in := range q.blocked {
		in.stopWaiting()
		in.peer.tell(wire.Op{Kind: wire.Room, Stream: in.stream})
	}
}

// sweepMarks deletes the marks of senders that never came back, now and daily.
func (h *Home) sweepMarks() {
	h.main.scanAll(markKeys, func(key, value []byte) {
		var mark, used uint64
		if h.decodeNumbers(value, &mark, &used); (h.now - wire.Millis(used)).Duration() > markLife {
			h.main.batch.Delete(key)
		}
	})
	h.sweeper = time.AfterFunc(sweepEvery, func() { _ = h.turn(h.sweepMarks) }) // nobody to tell of a stopped Home
}

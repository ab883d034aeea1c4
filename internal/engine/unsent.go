package engine

// This file is how a Requester takes back the requests that a peer will not
// handle, and how it leaves a peer without losing a reply.

import (
	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/internal/zmtp"
)

// takeBack sends back to their callers the requests for p from a place on, and
// returns their number.
func (r *Requester) takeBack(p *peer, from uint64) (n uint64) {
	for c := range r.calls.all {
		if c.peer == p && c.place >= from && !c.begun() {
			n++
			r.finish(c, errUnhandled)
			r.requeueStep(c)
		}
	}
	return n
}

// reclaim takes back the requests of which nothing was written.
func (r *Requester) reclaim(p *peer) {
	r.prune(p)
	count := &p.out.count
	firstUnwritten := count.Delivered + count.Dropped.Partial
	if p.batch != nil {
		firstUnwritten += uint64(p.batch.msgs)
	}
	unwritten := p.out.clear()
	rescued := r.takeBack(p, firstUnwritten)
	count.Accepted -= rescued
	count.Dropped.Disconnected += unwritten - rescued // abandoned ones, and items
	r.dispatch()
}

// prune drops the queued messages of calls that have ended, so that a request
// which has expired in the queue is not run. Those behind them move up.
func (r *Requester) prune(p *peer) {
	if !p.server.hasAbandoned {
		return
	}
	p.server.hasAbandoned = false
	place := p.nextPlace() - uint64(p.out.msgs)
	p.out.count.Dropped.Unwanted += p.out.filter(func(wire []byte) bool {
		r.frames, _ = zmtp.NextMessage(r.frames[:0], wire)
		if c, _ := r.answered(p, r.frames); c != nil { // a request has the route of its reply
			c.place = place
		} else if id, _, isPart := callwire.ParsePart(r.frames); !isPart || r.callAt(p, id) == nil {
			return false
		}
		place++
		return true
	})
	clear(r.frames)
}

// goAway acts on a server's word that it has accepted so many messages, and takes
// no further request.
func (r *Requester) goAway(p *peer, accepted uint64) {
	if p.server.wentAway {
		return
	}
	p.server.wentAway, p.server.hasAbandoned, p.leaving = true, true, true
	r.takeBack(p, accepted)
	r.settle(p)
	r.wakeAll(&r.room)
	r.redial(p)
}

// dismiss gives p no more requests, and ends the connection once it has answered
// those that it has.
func (r *Requester) dismiss(p *peer) {
	p.leaving = true
	p.linger()
	r.wakeAll(&r.room)
	r.settle(p)
	if p.state == peerOpen {
		p.challenge()
	}
}

// settle retires a peer that is leaving, if it has no call in flight.
func (r *Requester) settle(p *peer) {
	if p.leaving && p.server.calls == 0 && p.state == peerOpen {
		p.retireInTime()
	}
}

// holds waits for a peer that shows signs of life, unless nothing but the
// connection's end would ever end its calls: they are bare frames with no deadline.
func (r *Requester) holds(p *peer) bool {
	if !p.challenge() {
		return false
	}
	for c := range r.calls.all {
		if c.peer == p && (c.Envelope || !c.deadline.IsZero()) {
			return true
		}
	}
	return false
}

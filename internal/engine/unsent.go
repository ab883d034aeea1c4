package engine

// This file is how a Requester takes back the requests that a peer will not
// handle, and how it leaves a peer without losing a reply.

import (
	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/internal/zmtp"
)

// takeBack returns to their callers the requests for p whose place is from or later, and
// returns how many there were.
func (r *Requester) takeBack(p *serverPeer, from uint64) (n uint64) {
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
func (p *serverPeer) reclaim() {
	r := p.requester
	p.prune()
	count := &p.out.count
	firstUnwritten := count.Delivered + count.Dropped.Partial + uint64(p.conn.batchMessages())
	unwritten := p.out.clear()
	rescued := r.takeBack(p, firstUnwritten)
	count.Accepted -= rescued
	count.Dropped.Disconnected += unwritten - rescued // abandoned requests, and items
	r.dispatch()
}

func (p *serverPeer) prepareWrite() {
	p.prune()
	p.callPeer.prepareWrite()
}

// prune drops the queued messages of calls that have ended, so that a request which has
// expired in the send queue is not run. It renumbers the places of the requests that remain.
func (p *serverPeer) prune() {
	r := p.requester
	if !p.hasAbandoned {
		return
	}
	p.hasAbandoned = false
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

// goAway acts on a server's go-away, which says that the server has accepted so many messages,
// and takes no further request.
func (r *Requester) goAway(p *serverPeer, accepted uint64) {
	if p.wentAway {
		return
	}
	p.wentAway, p.hasAbandoned, p.leaving = true, true, true
	r.takeBack(p, accepted)
	p.closeIfDone()
	r.room.wakeAll()
	p.redial()
}

// disconnect gives p no more requests, and ends the connection once p has answered the
// requests that it has.
func (p *serverPeer) disconnect() {
	r := p.requester
	p.leaving = true
	p.startCloseTimer()
	r.room.wakeAll()
	p.closeIfDone()
	if p.state == peerOpen {
		p.probe()
	}
}

// closeIfDone closes the connection of a peer that is leaving, if it has no call in flight.
func (p *serverPeer) closeIfDone() {
	if p.leaving && p.calls == 0 && p.state == peerOpen {
		p.closeWithTimeout()
	}
}

// hasWork reports whether p shows signs of life, and has a call that can end by itself. A call
// of bare frames with no deadline may never end unless the connection does.
func (p *serverPeer) hasWork() bool {
	r := p.requester
	if !p.probe() {
		return false
	}
	for c := range r.calls.all {
		if c.peer == p && (c.Envelope || !c.deadline.IsZero()) {
			return true
		}
	}
	return false
}

// probe pings p, and reports whether anything has come from p since the last probe. A peer
// that cannot be pinged always passes.
func (p *serverPeer) probe() (passed bool) {
	passed = !p.probed || p.activity != p.activityAtProbe
	if p.conn.pingable() {
		p.probed, p.activityAtProbe = true, p.activity
		p.sendHeartbeat(zmtp.AppendPing(nil, 0))
	}
	return passed
}

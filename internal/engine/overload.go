package engine

// This file is how a Replier refuses requests.

import (
	"fmt"

	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/socket"
)

// CallLimits bound the work of a socket that serves calls. Past these limits the socket
// refuses a request, where a plain REP would stop reading. The socket must go on reading,
// since its handlers may be waiting for a cancellation, credit or an item.
type CallLimits struct {
	// Waiting bounds the requests that wait while every handler is busy.
	Waiting int
	// Calls bounds the running calls of one peer, Streams the streams among those calls, and
	// Bytes the size of their requests. Calls that the peer has abandoned count towards Bytes.
	// They do not count towards Calls, but have a separate limit of the same size.
	Calls, Streams, Bytes int
}

// A refusal is a reason not to run a request.
type refusal struct {
	reply   [][]byte
	leaving bool
}

func overloaded(limit string) *refusal {
	return &refusal{reply: [][]byte{callwire.Refusal(callwire.CodeResourceExhausted, "the server is overloaded: "+limit)}}
}

var (
	refusedLeaving = &refusal{[][]byte{callwire.Refusal(callwire.CodeUnavailable, "the server is shutting down")}, true}
	refusedWaiting = overloaded("every handler is busy, and the queue of waiting calls is full")
	refusedCalls   = overloaded("this caller has its MaxCallsPerPeer running")
	refusedBytes   = overloaded("this caller's running calls hold its MaxBytesPerPeer")
)

// ErrTooManyStreams is why OpenStream fails for a caller that is at its limit.
var ErrTooManyStreams = fmt.Errorf("%w: this caller has its MaxStreamsPerPeer open", socket.ErrLimit)

// checkRequest returns the reason not to queue a request that has just come from p, or nil.
// With that request, p's receive queue would have size bytes.
func (r *Replier) checkRequest(p *callerPeer, size int) *refusal {
	switch {
	case p.leaving:
		return refusedLeaving
	case r.limits == nil || !r.saturated() || p.out.congested:
		return nil
	case r.waiting >= r.limits.Waiting, r.wouldPause(int(p.queue.pushed-p.queue.popped)+1, size):
		return refusedWaiting
	}
	return nil
}

// wouldPause reports whether a receive queue with so many requests and bytes would be at a
// limit that pauses reading.
func (r *Replier) wouldPause(requests, size int) bool {
	return requests >= r.cfg.QueueMessages || size >= r.cfg.QueueBytes || r.inbox.unread >= r.inbox.resumeUnread()
}

// saturated reports whether every handler is busy.
func (r *Replier) saturated() bool {
	for _, v := range r.servers {
		if v.hasLeader || v.workers < r.cfg.MaxHandlers {
			return false
		}
	}
	return true
}

// checkLimits returns the reason not to run p's next request, which has size bytes, or nil.
func (p *callerPeer) checkLimits(size int) *refusal {
	switch limits := p.replier.limits; {
	case limits == nil || p.handling == 0:
		return nil
	case p.handling-p.abandoned >= limits.Calls, p.abandoned > limits.Calls:
		return refusedCalls
	case p.bytes+size > limits.Bytes:
		return refusedBytes
	}
	return nil
}

// refuse counts a request as dropped, and sends the reason to a caller that can read it. At
// shutdown a peer that knows signals is sent nothing, since the go-away has already told it.
func (r *Replier) refuse(p *callerPeer, route [][]byte, why *refusal) {
	if why.leaving {
		p.in.count.Dropped.Closed++
	} else {
		p.in.count.Dropped.Full++
	}
	if r.limits == nil || p.state != peerOpen || why.leaving && (p.takesSignals() || p.out.congested) {
		return
	}
	m := Message{route: route, Frames: why.reply}
	_, _, size := m.measure()
	p.out.put(&m, size, nil)
	p.flushLater()
}

// refuseFirst refuses p's first request, which was peeked at.
func (r *Replier) refuseFirst(p *callerPeer, route, size int, why *refusal) {
	r.refuse(p, r.frames[:route], why)
	clear(r.frames)
	r.dequeue(p)
	p.consume(size)
	r.closeIfDone(p)
}

// shed refuses waiting requests until the rest are within the limits. Requests can exceed the
// limits if they came while a handler was free, or while their peer was not reading its
// replies.
func (r *Replier) shed() {
	for spared := 0; spared < r.inbox.ready.n; {
		p := r.firstCaller()
		if p.out.congested || r.waiting <= r.limits.Waiting && !p.in.congested && !r.inbox.throttled {
			r.inbox.ready.rotate()
			spared++
			continue
		}
		route, size := p.peekRequest()
		r.refuseFirst(p, route, size, refusedWaiting)
		spared = 0
	}
}

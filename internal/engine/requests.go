package engine

// This file is what a Replier does with the messages that it receives.

import (
	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/internal/zmtp"
)

// receive queues the requests in b. Signals and the parts of streams take effect
// at once, so that they never wait behind a request.
func (p *callerPeer) receive(b *block) {
	r := p.replier
	size := p.in.size
	b.filter(func(wire []byte) bool {
		r.frames, _ = zmtp.NextMessage(r.frames[:0], wire)
		if len(r.frames) > 1 {
			p.received++
		}
		route := routeLen(r.frames)
		if route == 0 {
			if !p.takePart(r.frames, wire) && !r.takeSignal(p, r.frames) {
				p.dropUnwanted()
			}
			return false
		}
		if refusal := r.checkRequest(p, size+len(wire)); refusal != nil {
			p.in.count.Accepted++
			r.refuse(p, r.frames[:route], refusal)
			return false
		}
		size += len(wire)
		r.waiting++
		p.queue.pushed++
		return true
	})
	clear(r.frames) // otherwise the frames would keep a huge block alive
	if b.msgs == 0 {
		b.release()
		return
	}
	p.queue.stamp(r.now())
	r.inbox.add(p.peer, b)
	r.dispatch()
}

// dispatch sees that the requests in the inbox are taken or refused, even if every
// worker is in a handler.
func (r *Replier) dispatch() {
	if r.inbox.empty() {
		return
	}
	for _, v := range r.servers {
		v.replaceBlockedLeader()
	}
}

// takeSignal acts on frames, and reports whether they are a signal.
func (r *Replier) takeSignal(p *callerPeer, frames [][]byte) bool {
	signal, ok := parseSignal(frames)
	switch {
	case !ok:
	case signal.Type == callwire.TypeHello && p.hello == nil:
		// This is for a caller whose library cannot add to the handshake.
		p.hello = &signal.Hello
		if p.leaving {
			p.sendGoAway()
		}
	case !p.knowsSignals():
		return false
	case signal.Type == callwire.TypeCancel:
		p.cancel(signal.Call, signal.Expired)
	case signal.Type == callwire.TypeCredit:
		if t := p.stream(signal.Call); t != nil {
			t.addCredit(signal.Bytes)
		}
	}
	return ok
}

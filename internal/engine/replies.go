package engine

// This file is what a Requester does with the messages that it receives.

import (
	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/internal/zmtp"
)

func (p *serverPeer) receive(b *block) {
	r := p.requester
	for wire := range b.messages {
		r.frames, _ = zmtp.NextMessage(r.frames[:0], wire)
		if c, body := r.answered(p, r.frames); c != nil && len(body) > 0 {
			r.takeReply(c, body, wire)
		} else if !r.takePartOrSignal(p, r.frames, wire) {
			p.dropUnwanted()
			r.noteLateReply(p)
		}
	}
	// A lone reply shows a conversation. After several replies, as many callers will ask again
	// at once, and their requests are better written together.
	r.sendRate.caughtUp, r.sendRate.manyWoken = b.msgs == 1, b.msgs > 1 && r.calls.n < r.active
	b.release()
	r.dispatch()
}

// answered returns the call that frames answer, and the reply's body. It returns nil unless
// that call was sent to p.
func (r *Requester) answered(p *serverPeer, frames [][]byte) (*Call, [][]byte) {
	if len(frames[0]) == 0 {
		return p.plain, frames[1:]
	}
	if id, ok := callwire.ParseID(frames[0]); ok && len(frames) > 1 && len(frames[1]) == 0 {
		if c := r.callAt(p, id); c != nil {
			return c, frames[2:]
		}
	}
	return nil, nil
}

// callAt returns the call that was sent to p with an id, if it is in flight.
func (r *Requester) callAt(p *serverPeer, id uint32) *Call {
	if c := r.calls.find(id); c != nil && c.peer == p && p.plain != c {
		return c
	}
	return nil
}

func (r *Requester) takeReply(c *Call, body [][]byte, wire []byte) {
	p, class := c.peer, callwire.Served
	if c.ClassifyReply {
		class = callwire.Classify(body[len(body)-1])
	}
	if c == r.step.call {
		r.inbox.add(p.peer, blockOf(wire, 1)) // it waits in the inbox for Recv
	} else {
		p.in.count.Accepted++
		p.copyOut(&c.Reply, body, len(wire))
		p.countDelivered(len(wire))
		clear(body) // otherwise the frames would keep a huge block alive
	}
	if p.overdue > 0 && c.place > p.overduePlace {
		p.overdue = 0 // a peer that answers in order has skipped the overdue requests
		r.room.wakeAll()
	}
	switch {
	case class == callwire.Refused && !c.begun():
		c.refusers = append(c.refusers, p)
		r.finish(c, errRefused)
		return
	case class == callwire.Failed && (!c.mayOutlastDeadline() || !c.expired()):
		p.failed(r.now(), false)
	default:
		p.succeeded()
	}
	c.markRun()
	r.finish(c, nil)
}

func (r *Requester) noteLateReply(p *serverPeer) {
	if p.overdue > 0 {
		p.overdue--
		r.wakeForRoom()
	}
}

// takePartOrSignal acts on frames, and reports whether they were a part of an item or a
// signal.
func (r *Requester) takePartOrSignal(p *serverPeer, frames [][]byte, wire []byte) bool {
	return p.knowsSignals() && (r.takePart(p, frames, wire) || r.takeSignal(p, frames))
}

// takeSignal acts on frames, and reports whether they are a signal.
func (r *Requester) takeSignal(p *serverPeer, frames [][]byte) bool {
	signal, ok := parseSignal(frames)
	switch {
	case !ok:
	case signal.Type == callwire.TypeGoAway:
		r.goAway(p, signal.Accepted)
	case signal.Type == callwire.TypeCredit:
		if c := r.callAt(p, signal.Call); c != nil && c.Stream != nil {
			c.Stream.running = true
			if signal.Bytes > 0 {
				c.Stream.addCredit(signal.Bytes)
				r.begin(c)
			}
		}
	}
	return ok
}

// takePart gives frames to a stream, and reports whether they were a part of an item.
func (r *Requester) takePart(p *serverPeer, frames [][]byte, wire []byte) bool {
	id, part, ok := callwire.ParsePart(frames)
	c := r.callAt(p, id)
	if !ok || c == nil || c.Stream == nil {
		return false
	}
	if !c.Stream.flowing {
		c.Stream.flowing = true
		p.succeeded() // the stream's reply may never come
		r.begin(c)
	}
	return c.Stream.addPart(part, wire)
}

// begin notes that items may flow in the call's stream, so that the call cannot be retried.
func (r *Requester) begin(c *Call) {
	if !c.Stream.begun {
		c.Stream.running, c.Stream.begun, c.MayHaveRun = true, true, true
		c.waiter.wakeAll()
	}
}

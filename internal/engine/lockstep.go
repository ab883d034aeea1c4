package engine

import (
	"context"
	"fmt"
	"net"

	"github.com/skeinmq/skein/socket"
)

// lockStep is the one request of a Requester's Send and Recv. Send may return before there is
// a peer. The request is then the only message in the backlog, until dispatch finds it a peer.
type lockStep struct {
	call *Call  // nil unless a Recv is due
	own  Call   // what call points to
	wire []byte // the request, kept in case its peer dies before it is written
}

var errNoRequest = fmt.Errorf("%w: a REQ socket must Send before it can Recv", socket.ErrOutOfTurn)

// Send sends a plain request, and abandons the one before it.
func (r *Requester) Send(ctx context.Context, m *Message) error {
	if m.empty() {
		return errNoFrames
	}
	m = m.behind([][]byte{nil})
	return r.sendWhen(ctx, m, func(size int, encoded *block) (bool, error) {
		r.abandonStep()
		p := r.chooseForStep()
		// If the socket dials, the request can wait in the backlog. That covers a connection
		// which abandonStep has just ended, and which is being dialled again.
		if p == nil && (r.cfg.Immediate || r.endpoints.dialers == 0) {
			return false, nil
		}
		c := &r.step.own
		c.done = false
		r.step.call, r.step.wire = c, m.appendTo(r.step.wire[:0])
		if p == nil {
			r.unassigned.put(m, size, encoded)
			return true, nil
		}
		r.assign(c, p, true)
		p.out.put(m, size, encoded)
		p.flush()
		return true, nil
	})
}

// chooseForStep returns the peer to give the request to now, or nil.
func (r *Requester) chooseForStep() *serverPeer {
	p, _ := r.choose(&r.step.own, nil, true) // no peer is unfit for a nil message
	if p == nil || !p.takesCall(true) {
		return nil
	}
	r.chosen(p)
	return p
}

func (r *Requester) abandonStep() {
	c := r.step.call
	if c == nil {
		return
	}
	r.unassigned.count.Dropped.Unwanted += r.unassigned.clear()
	r.unassigned.clearCongestion()
	if !r.inbox.empty() {
		p := r.inbox.first()
		p.skip(len(p.in.first()))
	}
	r.abandon(c, nil)
	r.endStep()
}

func (r *Requester) endStep() {
	r.step.call = nil
	if cap(r.step.wire) > 2*batchSize {
		r.step.wire = nil
	}
}

// Recv receives the reply to the last Send.
func (r *Requester) Recv(ctx context.Context, to Sink) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for err := ctx.Err(); ; err = r.awaitInput(ctx, &r.inbox.arrivals) {
		switch c := r.step.call; {
		case err != nil:
			return err
		case r.phase == closed:
			return net.ErrClosed
		case c == nil:
			return errNoRequest
		case c.done:
			if c.err == nil {
				p := r.inbox.first()
				frames, size := p.peek()
				p.deliver(to, frames[1:], size)
			}
			r.endStep()
			return c.err
		}
	}
}

// Readable returns a channel that is closed once Recv has an outcome to give.
func (r *Requester) Readable() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.readableWhen(r.step.call != nil && r.step.call.done)
}

// requeueStep puts c back in the backlog, if it is the lock-step request.
func (r *Requester) requeueStep(c *Call) {
	if c == r.step.call {
		c.done = false
		r.unassigned.putWire(r.step.wire)
	}
}

func (r *Requester) dispatch() {
	if r.unassigned.msgs == 0 {
		return
	}
	if p := r.chooseForStep(); p != nil {
		r.assign(r.step.call, p, true)
		r.unassigned.moveFirst(&p.out)
		r.unassigned.clearCongestion()
		p.flushLater()
	}
}

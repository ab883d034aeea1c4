package engine

import (
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/skeinmq/skein/socket"
)

// Replier sends each reply back the way its request came. It is the role of REP.
//
// It takes no request from a peer whose replies are backed up. So a reply never
// waits for room, and a peer that does not read holds no handler.
type Replier struct {
	*Socket
	owed     *peer      // to whom the lock-step reply is due
	route    socket.Msg // and behind which frames
	servers  []*server  // calls of Serve
	handling int        // their running handlers
}

// NewReplier returns a REP socket.
func NewReplier(cfg socket.Config) *Replier {
	r := &Replier{Socket: New(Rep, cfg)}
	r.role = r
	return r
}

var (
	errReplyDue   = fmt.Errorf("%w: a REP socket must Send its reply before it can Recv again", socket.ErrOutOfTurn)
	errNoReplyDue = fmt.Errorf("%w: a REP socket must Recv a request before it can Send", socket.ErrOutOfTurn)
)

// nextRequest waits for a request, and leaves it in r.frames. The first route
// of those lead back to the requester, and end with the empty delimiter.
func (r *Replier) nextRequest(ctx context.Context) (p *peer, route, size int, err error) {
	for {
		if p, err = r.nextSender(ctx); err != nil {
			return nil, 0, 0, err
		}
		if p.state == peerOpen && p.out.choked {
			r.inbox.pop().inInbox = false // offerRoom brings it back
			if r.throttled {
				r.unthrottle()
			}
			continue
		}
		r.frames = r.frames[:0]
		size = r.peek(p)
		route = 1 + slices.IndexFunc(r.frames, func(f []byte) bool { return len(f) == 0 })
		if route > 0 && route < len(r.frames) {
			return p, route, size, nil
		}
		r.skip(p, size)
		r.checkIdle()
	}
}

// Recv receives a request. Its reply is then due.
func (r *Replier) Recv(ctx context.Context, to Sink) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.owed != nil && r.phase != closed {
		return errReplyDue
	}
	p, route, size, err := r.nextRequest(ctx)
	if err != nil {
		return err
	}
	if r.owed != nil {
		r.wake(&r.arrivals, 1) // the request stays for another
		return errReplyDue
	}
	r.owed = p
	r.route.Set(r.frames[:route]...)
	p.deliver(to, r.frames[route:], size)
	return nil
}

// Send sends the reply that is due.
func (r *Replier) Send(ctx context.Context, m *Message) error {
	if m.empty() {
		return errNoFrames
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.phase != running:
		return net.ErrClosed
	case r.owed == nil:
		return errNoReplyDue
	}
	m = m.behind(r.route.Frames)
	size, encoded, err := r.prepare(ctx, m)
	if err != nil {
		return err
	}
	defer encoded.release()
	p := r.owed
	r.owed = nil
	r.reply(p, m, size, encoded)
	return nil
}

// reply queues a reply, or counts it if its peer has gone. Like flush, it may
// release the lock.
func (r *Replier) reply(p *peer, m *Message, size int, encoded *block) {
	if p.state != peerOpen {
		r.dropUnaddressed()
		return
	}
	p.out.put(m, size, encoded)
	p.flush()
}

// receive takes no new request during Shutdown, which could otherwise never end.
func (r *Replier) receive(p *peer, b *block) {
	if r.phase == draining {
		p.refuse(b, &p.in.count.Dropped.Closed)
		return
	}
	r.Socket.receive(p, b)
	for _, v := range r.servers {
		v.relieve()
	}
}

// busy makes Shutdown wait until Serve has answered what had been read.
func (r *Replier) busy() bool { return r.handling > 0 || len(r.servers) > 0 && r.unread > 0 }

// checkIdle lets a waiting Shutdown see whether the work is done.
func (r *Replier) checkIdle() {
	if r.phase == draining {
		r.wakeAll(&r.changed)
	}
}

package engine

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// Replier sends each reply back the way its request came. It is the role of REP.
//
// It takes no request from a peer whose send queue is congested. So a reply never waits for
// room, and a peer that does not read its replies occupies no handler.
type Replier struct {
	Socket
	basicRole
	limits   *CallLimits // nil unless the socket serves calls
	waiting  int         // the requests in the peers' receive queues
	replyTo  *callerPeer // the peer to which the lock-step reply is due
	route    socket.Msg  // the frames that go in front of that reply
	servers  []*server   // one for each call of Serve
	handling int         // the servers' running handlers
	cutOff   int         // calls that Close has ended
}

// NewReplier returns a REP socket.
func NewReplier(cfg socket.Config) *Replier { return newReplier(cfg, nil) }

func newReplier(cfg socket.Config, limits *CallLimits) *Replier {
	r := &Replier{limits: limits}
	r.setUp(Rep, cfg, r)
	hello := callwire.Hello{Signals: true, MaxSize: r.cfg.MaxMessageSize, MaxFrames: r.cfg.MaxFrames}
	if limits != nil {
		hello.Streams, hello.MaxCalls = true, limits.Calls
	}
	r.hello = callHello(hello)
	return r
}

var (
	errReplyDue   = fmt.Errorf("%w: a REP socket must Send its reply before it can Recv again", socket.ErrOutOfTurn)
	errNoReplyDue = fmt.Errorf("%w: a REP socket must Recv a request before it can Send", socket.ErrOutOfTurn)
)

// routeLen returns how many of a request's frames are its route back to the requester,
// including the empty frame that ends the route. It returns 0 if frames are not a request.
func routeLen(frames [][]byte) int {
	return 1 + slices.IndexFunc(frames[:len(frames)-1], func(f []byte) bool { return len(f) == 0 })
}

// nextRequest waits for a request, and leaves its frames in r.frames. The result route is how
// many of those frames lead back to the requester.
func (r *Replier) nextRequest(ctx context.Context) (p *callerPeer, route, size int, err error) {
	for {
		if err := r.awaitInbox(ctx); err != nil {
			return nil, 0, 0, err
		}
		p = r.firstCaller()
		if p.state != peerOpen || !p.out.congested {
			route, size = p.peekRequest()
			return p, route, size, nil
		}
		r.inbox.suspendFirst() // offerRoom lists the peer again
	}
}

// firstCaller returns the inbox's first peer.
func (r *Replier) firstCaller() *callerPeer { return r.inbox.first().role.(*callerPeer) }

// peekRequest leaves p's first request in Socket.frames.
func (p *callerPeer) peekRequest() (route, size int) {
	frames, size := p.peek()
	return routeLen(frames), size
}

// dequeue must be called for each request that leaves p's receive queue. It returns when the
// request came.
func (r *Replier) dequeue(p *callerPeer) (arrived time.Duration) {
	r.waiting--
	return p.queue.pop()
}

// Recv receives a request. Its reply is then due.
func (r *Replier) Recv(ctx context.Context, to Sink) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.replyTo != nil && r.phase != closed {
		return errReplyDue
	}
	p, route, size, err := r.nextRequest(ctx)
	if err != nil {
		return err
	}
	if r.replyTo != nil {
		r.inbox.arrivals.wake(1) // the request stays for another caller
		return errReplyDue
	}
	r.replyTo = p
	r.route.Set(r.frames[:route]...)
	r.dequeue(p)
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
	case r.replyTo == nil:
		return errNoReplyDue
	}
	m = m.behind(r.route.Frames)
	size, encoded, err := m.prepare(ctx, &r.cfg)
	if err != nil {
		return err
	}
	defer encoded.release()
	p := r.replyTo
	r.replyTo = nil
	if r.queueReply(p, m, size, encoded) {
		p.flush()
	}
	r.closeIfDone(p)
	return nil
}

// queueReply queues a reply, and reports whether it has. If the peer has gone, it
// counts the reply as dropped.
func (r *Replier) queueReply(p *callerPeer, m *Message, size int, encoded *block) bool {
	if p.state != peerOpen {
		r.peers.dropUnaddressed()
		return false
	}
	p.out.put(m, size, encoded)
	return true
}

func (r *Replier) join(p *peer) (peerRole, error) {
	return &callerPeer{callPeer: newCallPeer(p), replier: r}, nil
}

// beginShutdown starts to disconnect the callers at once. A reply never needs a new peer, and
// the callers can move to another server sooner.
func (r *Replier) beginShutdown() { r.endConnections(func(p *peer) { p.role.disconnect() }) }

// reclaim and leave end the calls of a peer that can be sent no reply.
func (p *callerPeer) reclaim() {
	r := p.replier
	p.cancelAll(errCallerLost)
	if r.limits == nil {
		return
	}
	// The items of a stream are of no use without its reply, so they do not count as lost with
	// the connection.
	p.out.count.Dropped.Unwanted += p.out.filter(func(wire []byte) bool {
		r.frames, _ = zmtp.NextMessage(r.frames[:0], wire)
		_, _, isPart := callwire.ParsePart(r.frames)
		return !isPart
	})
	clear(r.frames)
}

func (p *callerPeer) leave() {
	r := p.replier
	if r.phase == closed {
		r.cutOff += len(p.calls) - p.abandoned
		p.cancelAll(errServerClosed)
	}
	p.cancelAll(errCallerLost)
}

// CutOff returns how many calls were still running when the socket closed. It takes
// the lock itself.
func (r *Replier) CutOff() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cutOff
}

// disconnect takes no more requests from p, and ends the connection once the requests that
// were taken have been answered.
func (p *callerPeer) disconnect() {
	r := p.replier
	if !p.leaving {
		p.leaving, p.accepted = true, p.received
		p.sendGoAway()
	}
	if r.phase == running {
		p.startCloseTimer()
	}
	r.closeIfDone(p)
}

func (p *callerPeer) sendGoAway() {
	p.awaited = p.takesSignals()
	p.sendSignal(callwire.Signal{Type: callwire.TypeGoAway, Accepted: p.accepted})
}

// closeIfDone closes the connection of a peer that is leaving, if no more of its requests will
// be answered. It also wakes a waiting Shutdown.
func (r *Replier) closeIfDone(p *callerPeer) {
	r.checkIdle()
	if !p.leaving || p.state != peerOpen {
		return
	}
	lockStep := r.phase == running // Send fails during Shutdown
	switch {
	case p.handling > 0, lockStep && r.replyTo == p:
	case p.in.msgs > 0 && (lockStep || len(r.servers) > 0):
	case r.phase == running || p.out.count.Accepted == 0:
		p.closeWithTimeout()
	default:
		p.closeGracefully() // the peer has as long to read its replies as Shutdown has
	}
}

// hasWork reports whether a handler is running for p, or the application may still answer p
// and p reads its replies.
func (p *callerPeer) hasWork() bool {
	r := p.replier
	return p.handling > 0 || !p.out.congested && (r.replyTo != nil || len(r.servers) > 0)
}

// busy makes Shutdown wait until Serve has answered what had been read.
func (r *Replier) busy() bool { return r.handling > 0 || len(r.servers) > 0 && r.waiting > 0 }

// checkIdle lets a waiting Shutdown see whether the work is done.
func (r *Replier) checkIdle() {
	if r.phase == shuttingDown {
		r.changed.wakeAll()
	}
}

package engine

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/socket"
)

// watchTick is how often a server checks for a handler that was expected to be quick and has
// blocked. It is long for the same reason as standbyTick.
const watchTick = 20 * time.Millisecond

// A server runs an Answerer for each request of a Replier.
//
// Its workers follow the leader/followers pattern. One worker at a time, the leader, waits for
// a request and then answers it. If the handler is expected to be quick, that worker stays the
// leader, and a round trip crosses no goroutine. Otherwise the worker starts a new leader
// before it runs the handler. If a handler blocks although it was expected to be quick, the
// next request to be read starts a new leader, or else a timer does.
type server struct {
	*Replier
	ctx      context.Context
	answerer Answerer
	done     sync.WaitGroup

	workers   int           // the workers that lead or answer
	idle      waitList      // other workers, kept for their grown stacks while requests come
	promoted  bool          // an idle worker has been woken to become the leader
	hasLeader bool          // a worker waits for a request, or is about to
	latest    *Exchange     // the request that was taken last, while its handler runs
	started   time.Duration // when that request was taken

	watchdog *time.Timer
	watching bool
}

// ServeCalls returns a REP socket that answers requests within limits, and ends the
// context of a call whose caller no longer waits. The channel is closed when the
// socket has closed and every call of answerer has returned.
func ServeCalls(cfg socket.Config, limits CallLimits, answerer Answerer) (*Replier, <-chan struct{}) {
	r, stopped := newReplier(cfg, &limits), make(chan struct{})
	v := r.startServer(r.ctx, answerer)
	go func() {
		defer close(stopped)
		_ = v.awaitEnd() // only Close ends it
	}()
	return r, stopped
}

// startServer answers requests until ctx ends or the socket closes. It takes the
// lock itself.
func (r *Replier) startServer(ctx context.Context, answerer Answerer) *server {
	v := &server{Replier: r, ctx: ctx, answerer: answerer}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.servers = append(r.servers, v)
	v.watchdog, v.watching = time.AfterFunc(watchTick, v.watch), true
	v.ensureLeader()
	return v
}

// awaitEnd waits for the server to end, and returns net.ErrClosed if the socket has closed. It
// takes the lock itself.
func (v *server) awaitEnd() error {
	v.done.Wait()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.watchdog.Stop()
	v.servers = slices.DeleteFunc(v.servers, func(other *server) bool { return other == v })
	v.checkIdle()
	if v.phase == closed {
		return net.ErrClosed
	}
	return nil
}

// ensureLeader starts a leader, if there is none and the limit allows.
func (v *server) ensureLeader() {
	switch {
	case v.hasLeader:
	case v.workers < v.cfg.MaxHandlers:
		v.hasLeader = true
		v.workers++
		if v.idle.n > 0 {
			v.promoted = true
			v.idle.wake(1)
		} else {
			v.done.Go(v.work)
		}
	case v.limits != nil:
		v.shed()
		v.peers.ensureReader() // no worker will read the connection
	}
}

// maxIdle bounds a server's idle workers.
const maxIdle = 256

// work is a worker's goroutine. It takes the lock itself.
func (v *server) work() {
	x := exchanges.Get().(*Exchange)
	defer x.release()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.answerAsLeader(x)
	for v.awaitPromotion() {
		v.answerAsLeader(x)
	}
}

// awaitPromotion keeps a worker idle, and reports whether the worker is then to become the
// leader. Any worker that wakes may take the promotion, so the promotion is not lost if the
// woken worker ends.
func (v *server) awaitPromotion() bool {
	if !v.watching || v.idle.n >= maxIdle {
		return false
	}
	_ = v.wait(v.ctx, &v.idle, nil) // if the context has ended, answerAsLeader returns at once
	promoted := v.promoted
	v.promoted = false
	return promoted
}

// answerAsLeader answers requests for as long as no other worker leads.
func (v *server) answerAsLeader(x *Exchange) {
	defer func() {
		v.workers--
		v.ensureLeader() // needed only if a handler ended its goroutine
	}()
	for {
		p, route, size, err := v.nextRequest(v.ctx)
		if err != nil {
			return // hasLeader stays set, so that no other leader starts
		}
		if !v.take(x, p, route, size) {
			continue
		}
		v.hasLeader, v.latest, v.started = false, x, x.started
		if size > maxBuffer {
			v.ensureLeader() // just to copy or decode the request takes long
		} else if !v.watching {
			v.watching = true
			v.watchdog.Reset(watchTick)
		}
		v.answer(x)
		x.reset()
		if v.hasLeader {
			return
		}
		v.hasLeader = true
	}
}

// take makes x the exchange for p's first request, which was peeked at. If the request is not
// to be run, take drops it, and reports false.
func (v *server) take(x *Exchange, p *callerPeer, route, size int) bool {
	x.id, x.hasID = callwire.ParseID(v.frames[0])
	x.hasID = x.hasID && route == 2
	cancelled := x.hasID && p.queue.cancels.n > 0 && p.queue.cancelled[x.id]
	callerLost := v.limits != nil && p.state != peerOpen
	if cancelled || callerLost {
		v.dequeue(p)
		p.skip(size)
		v.closeIfDone(p)
		return false
	}
	if refusal := p.checkLimits(size); refusal != nil {
		v.refuseFirst(p, route, size, refusal)
		return false
	}
	x.server, x.peer, x.hello, x.size = v, p, p.hello, size
	x.abandoned, x.Enveloped, x.inline, x.blocked = false, false, false, false
	x.arrived, x.started = v.dequeue(p), v.now()
	x.route.Set(v.frames[:route]...)
	p.deliver(Sink{Loan: &x.Request}, v.frames[route:], size)
	v.handling++
	p.handling++
	if v.limits != nil {
		x.Context, x.Enveloped = new(CallContext), true
		p.track(x)
	}
	return true
}

// replaceBlockedLeader starts a new leader if a handler that was expected to be quick is still
// running.
func (v *server) replaceBlockedLeader() {
	if v.hasLeader || v.now()-v.started <= quickHandler {
		return
	}
	if x := v.latest; x != nil && !x.blocked {
		if timing := x.timing.Load(); timing != nil {
			x.blocked = true
			timing.block() // otherwise each call that blocks would delay the next by a tick
		}
	}
	v.ensureLeader()
}

// watch ticks for as long as requests come. It takes the lock itself.
func (v *server) watch() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.watching = v.workers > 0 && v.now()-v.started < watchTick
	if v.watching {
		v.watchdog.Reset(watchTick)
	} else {
		v.idle.wakeAll()
	}
	v.replaceBlockedLeader() // last: a handler that has run for a tick has also run for a quickHandler
}

var errHandlerExited = errors.New("the handler ended its goroutine")

// answer runs the answerer, with the lock released, and queues its reply.
func (v *server) answer(x *Exchange) {
	var reply [][]byte
	var failure error
	returned := false
	v.mu.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			failure = Panicked(cause, nil)
		} else if !returned {
			failure = errHandlerExited
		}
		if !returned && x.Enveloped {
			reply = internalError
		}
		v.conclude(x, reply, failure)
	}()
	reply, failure = v.answerer(x)
	returned = true
}

var internalError = [][]byte{callwire.Failure(callwire.CodeInternal, "internal error")}

// prepareReply is prepare for a reply. If the reply is too large and the caller expects an
// envelope, it replaces m's frames with an error envelope.
func (x *Exchange) prepareReply(m *Message) (size int, encoded *block, failure error) {
	if x.Enveloped {
		failure = x.CheckReply(m.Frames)
		if failure != nil {
			m.Frames = [][]byte{callwire.Failure(callwire.CodeResourceExhausted, "bad reply: "+failure.Error())}
		}
	}
	size, encoded, err := m.prepare(context.Background(), &x.server.cfg)
	return size, encoded, cmp.Or(failure, err)
}

// conclude acts on the outcome of an answerer. It takes the lock, and returns with the lock
// held.
func (v *server) conclude(x *Exchange, reply [][]byte, failure error) {
	now, p := v.now(), x.peer
	m := Message{route: x.route.Frames, Frames: reply}
	var size int
	var encoded *block
	if m.Frames != nil {
		var err error
		size, encoded, err = x.prepareReply(&m)
		defer encoded.release()
		failure = cmp.Or(failure, err)
	}
	if failure != nil {
		v.cfg.Logger.Error("handler failed", "address", p.info.Address, "cause", failure)
	}

	v.mu.Lock()
	if timing := x.timing.Swap(nil); timing != nil {
		if x.blocked {
			timing.unblock()
		}
		timing.ran(now, now-x.started, x.inline)
	}
	if v.latest == x {
		v.latest = nil
	}
	if failure != nil {
		v.peers.past.HandlerFailures++
	}
	if x.Context != nil {
		x.end(context.Canceled)
		p.untrack(x)
	}
	p.handling-- // before the reply is written, since the caller may then use the room
	if size > 0 && x.abandoned {
		v.peers.dropUnaddressed()
	} else if size > 0 && v.queueReply(p, &m, size, encoded) {
		v.flushReply(p, now, x.inline)
	}
	v.handling--
	v.closeIfDone(p)
}

// flushReply is flush for a reply that was made at the given time. The replies of
// quick handlers to one read leave together. Like flush, it may release the lock.
func (v *server) flushReply(p *callerPeer, now time.Duration, quick bool) {
	if quick && !v.inbox.empty() && p.conn.direct() && !p.due() {
		v.cork.holdReply(p.peer, now)
	} else {
		p.flush()
	}
}

package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/socket"
)

const (
	// quickHandler is about what it costs to pass work to another goroutine.
	quickHandler = 20 * time.Microsecond
	// trustAfter is how many quick handlers in a row it first takes to expect
	// more. Each slowHandler that comes against expectation makes it take more.
	trustAfter, maxTrustAfter = 32, 1 << 20
	slowHandler               = time.Millisecond
	// forgiveAfter is how long that lasts. A busy machine makes any handler slow
	// now and then, and would otherwise end the expectation for good.
	forgiveAfter = 10 * time.Second
	// lingerTick is how often a server that expects quick handlers checks. It
	// is long for the reason that standbyTick is.
	lingerTick = 20 * time.Millisecond
)

// A Handler makes the reply to a request.
type Handler = func(context.Context, socket.Msg) ([][]byte, error)

// A server is one call of Serve.
//
// One worker at a time, the leader, waits for a request, and then runs its
// handler. While handlers are quick it stays the leader, and a round trip
// crosses no goroutine. Otherwise it starts a new leader first. If a handler
// lingers against expectation, the next request to be read starts one, or
// else a timer does.
type server struct {
	*Replier
	ctx     context.Context
	handler Handler
	done    sync.WaitGroup

	workers           int
	led               bool          // a worker waits for a request, or is about to
	quick, trustAfter int           // how many handlers in a row were quick, and must be
	started           time.Duration // when the latest did
	surprised         time.Duration // when one was last slow against expectation

	watchdog *time.Timer
	watching bool
}

// Serve answers requests until ctx ends or the socket closes, and returns once
// its handlers have.
func (r *Replier) Serve(ctx context.Context, handler Handler) error {
	serving, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	v := &server{Replier: r, ctx: serving, handler: handler, trustAfter: trustAfter}

	r.mu.Lock()
	r.servers = append(r.servers, v)
	v.watchdog, v.watching = time.AfterFunc(lingerTick, v.watch), true
	v.lead()
	r.mu.Unlock()

	v.done.Wait()

	r.mu.Lock()
	defer r.mu.Unlock()
	v.watchdog.Stop()
	r.servers = slices.DeleteFunc(r.servers, func(other *server) bool { return other == v })
	r.checkIdle()
	if r.phase == closed {
		return net.ErrClosed
	}
	return ctx.Err()
}

// lead starts a leader, if there is none and the limit allows.
func (v *server) lead() {
	if !v.led && v.workers < v.cfg.MaxHandlers {
		v.led = true
		v.workers++
		v.done.Go(v.work)
	}
}

// work answers requests for as long as no other worker leads. It takes the lock
// itself.
func (v *server) work() {
	v.mu.Lock()
	defer v.mu.Unlock()
	defer func() {
		v.workers--
		v.lead() // needed only if a handler ended its goroutine
	}()
	for {
		p, route, size, err := v.nextRequest(v.ctx)
		if err != nil {
			return // still as the leader, so that no other starts
		}
		var request socket.Msg
		p.deliver(Sink{Msg: &request}, v.frames, size)
		v.led, v.started = false, v.now()
		if v.started-v.surprised > forgiveAfter {
			v.trustAfter = trustAfter
		}
		if v.quick < v.trustAfter {
			v.lead()
			v.started = v.now() // starting a goroutine is not the handler's time
		} else if !v.watching {
			v.watching = true
			v.watchdog.Reset(lingerTick)
		}
		v.answer(p, request.Frames[:route], request.Frames[route:])
		if v.led {
			return
		}
		v.led = true
	}
}

// relieve starts a leader if a handler that was to be quick lingers.
func (v *server) relieve() {
	if v.led {
		return
	}
	took := v.now() - v.started
	if took > slowHandler {
		v.distrust() // or each waiting request would take a tick of its own
	}
	if took > quickHandler {
		v.lead()
	}
}

// distrust acts on a slowHandler, which may still be running.
func (v *server) distrust() {
	if v.quick >= v.trustAfter {
		v.trustAfter, v.surprised = min(16*v.trustAfter, maxTrustAfter), v.now()
	}
	v.quick = 0
}

// watch ticks for as long as requests come. It takes the lock itself.
func (v *server) watch() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.watching = v.workers > 0 && v.now()-v.started < lingerTick; v.watching {
		v.watchdog.Reset(lingerTick)
	}
	v.relieve() // last, so that a handler too old to watch is old enough for this
}

// A panicError is the failure of a handler that panicked.
type panicError struct {
	text  string
	reply [][]byte
}

func (e *panicError) Error() string { return e.text }

// Panicked returns the error for a panic that a deferred function has just
// recovered. If a handler returns it with a reply, Serve sends that reply, and
// still counts and logs the failure.
func Panicked(cause any, reply [][]byte) error {
	return &panicError{fmt.Sprintf("panic: %v\n%s", cause, debug.Stack()), reply}
}

var errHandlerExited = errors.New("the handler ended its goroutine")

// answer runs the handler, with the lock released, and queues its reply.
func (v *server) answer(p *peer, route, body [][]byte) {
	var reply [][]byte
	failure := errHandlerExited
	v.handling++
	start := v.started
	v.mu.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			failure = Panicked(cause, nil)
		}
		v.conclude(p, route, reply, failure, v.now()-start)
	}()
	reply, failure = v.handler(v.ctx, socket.Msg{Frames: body, Peer: p.info})
}

// conclude acts on the outcome of a handler. It takes the lock, and keeps it.
func (v *server) conclude(p *peer, route, reply [][]byte, failure error, took time.Duration) {
	if panicked, ok := errors.AsType[*panicError](failure); ok {
		reply = panicked.reply
	} else if failure != nil {
		reply = nil
	} else if len(reply) == 0 {
		reply = emptyReply
	}
	m := Message{route: route, Frames: reply}
	size, encoded, err := v.prepare(context.Background(), &m)
	defer encoded.release()
	if failure = cmp.Or(failure, err); failure != nil {
		v.cfg.Logger.Error("handler failed", "address", p.info.Address, "cause", failure)
	}

	v.mu.Lock()
	if took > slowHandler {
		v.distrust()
	}
	if v.quick++; took > quickHandler {
		v.quick = 0
	}
	if failure != nil {
		v.past.HandlerFailures++
	}
	if reply != nil && err == nil {
		v.reply(p, &m, size, encoded)
	}
	v.handling--
	v.checkIdle()
}

var emptyReply = [][]byte{nil}

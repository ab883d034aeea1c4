package engine

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/socket"
)

// Requester matches replies to requests. It is the role of REQ.
//
// A request has one of two forms. A connection carries many requests of the form [id, "",
// body...] at once. It carries only one plain request, of the form ["", body...].
type Requester struct {
	Socket
	basicRole
	servers    ring[*serverPeer] // in round-robin order
	started    bool              // a request has been given to a peer
	unassigned boundedQueue      // the backlog

	calls     callTable
	active    int  // callers inside Request, and open streams
	selective int  // callers on the room list that cannot use just any peer
	keyed     bool // a call has been given to a peer by its key
	step      lockStep
}

// A serverPeer is a peer of a Requester.
type serverPeer struct {
	callPeer
	requester *Requester
	health
	nameHash uint64 // for the choice by key
	maxCalls int    // the most that may be in flight

	calls int   // in flight
	plain *Call // the call in flight that has no id, or nil

	// overdue counts the abandoned requests that the peer may yet answer, because it cannot be
	// sent a cancel. The latest of them had the place overduePlace.
	overdue      int
	overduePlace uint64

	hasAbandoned bool // the send queue holds messages of calls that have ended
	wentAway     bool // the peer has sent a go-away

	probed          bool   // the peer has been pinged since disconnect was called
	activityAtProbe uint64 // peer.activity, just before the latest of those pings
}

// An attempt that ends with one of these errors sends the request to another peer.
var (
	errUnhandled = errors.New("the peer did not take the request")
	errRefused   = errors.New("the peer answered that it would not run the request")
)

// errAllRefused says that no peer is left to ask, so the last refusal is the reply.
var errAllRefused = errors.New("every peer has refused the request")

// errAbandoned ends a connection on which a late reply could be mistaken for the next one.
var errAbandoned = fmt.Errorf("%w, since a request without an id was abandoned", closedHereError{})

// NewRequester returns a REQ socket.
func NewRequester(cfg socket.Config) *Requester {
	r := &Requester{calls: newCallTable()}
	r.setUp(Req, cfg, r)
	r.unassigned = newBoundedQueue(&r.cfg)
	r.hello = callHello(callwire.Hello{Signals: true, MaxSize: r.cfg.MaxMessageSize, MaxFrames: r.cfg.MaxFrames})
	return r
}

// blankRoute has room for an id, which is filled in once the request is queued.
var blankRoute = [][]byte{make([]byte, callwire.IDSize), nil}

// Request sends m, and waits for the reply. A request that a peer has not handled goes to
// another peer. A request that is lost with its connection is retried only if it is
// idempotent, and at most MaxRetries times.
func (r *Requester) Request(ctx context.Context, c *Call, m *Message) error {
	if m.empty() {
		return errNoFrames
	}
	route := blankRoute
	if r.cfg.OmitRequestID {
		route = route[1:]
	}
	m = m.behind(route)
	c.deadline, _ = ctx.Deadline()
	c.Server, c.MayHaveRun, c.Retried, c.refusers = nil, false, false, nil
	for retries := 0; ; {
		switch err := r.attempt(ctx, c, m); {
		case err == nil, errors.Is(err, errAllRefused):
			return nil
		case errors.Is(err, errRefused):
		case errors.Is(err, errUnhandled):
			c.refusers = nil // the refusal can no longer be the outcome
		case c.Idempotent && errors.Is(err, socket.ErrPeerLost) && retries < r.cfg.MaxRetries && ctx.Err() == nil:
			retries++
			c.Retried, c.refusers = true, nil
		default:
			return err
		}
	}
}

// attempt gives the request to one peer, and waits for the outcome. It takes the
// lock itself.
func (r *Requester) attempt(ctx context.Context, c *Call, m *Message) error {
	size, encoded, err := m.prepare(ctx, &r.cfg)
	if err != nil {
		return err
	}
	defer encoded.release()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.active++
	p, err := r.awaitServer(ctx, c, m)
	if err == nil {
		err = r.ask(ctx, c, p, m, size, encoded)
	}
	if err != nil || !c.begun() {
		r.deactivate()
	}
	return err
}

func (r *Requester) deactivate() {
	r.active--
	if r.phase == shuttingDown {
		r.changed.wakeAll()
	}
}

// ask queues the request for p, and waits until the call has ended or its stream
// has begun.
func (r *Requester) ask(ctx context.Context, c *Call, p *serverPeer, m *Message, size int, encoded *block) error {
	var left time.Duration
	if c.Envelope && !c.deadline.IsZero() {
		left = time.Until(c.deadline)
		if left <= 0 {
			r.room.wake(1) // pass on a wake-up that this caller may have been given
			return context.DeadlineExceeded
		}
		if c.MaxTimeout > 0 {
			left = min(left, c.MaxTimeout)
		}
	}
	r.assign(c, p, r.cfg.OmitRequestID)
	p.out.put(m, size, encoded)
	wire := p.out.last(size)
	if left > 0 {
		callwire.SetTimeout(wire, left)
	}
	if !r.cfg.OmitRequestID {
		const shortHeader = 2
		binary.LittleEndian.PutUint32(wire[shortHeader:], c.id)
	}
	p.flush()

	for !c.done && !c.begun() {
		if err := r.awaitInput(ctx, &c.waiter); err != nil && !c.begun() {
			r.abandon(c, err)
		}
	}
	if c.begun() {
		return nil
	}
	return c.err
}

// assign records that c's request is the next message for p.
func (r *Requester) assign(c *Call, p *serverPeer, plain bool) {
	r.calls.add(c)
	c.peer, c.Server, c.done, c.err = p, p.info, false, nil
	c.place, r.started = p.nextPlace(), true
	p.calls++
	if plain {
		p.plain = c
	}
	if c.Stream != nil {
		c.Stream.open(&p.callPeer, c.id, 0, callwire.Window)
	}
}

// nextPlace returns how many messages the peer will have been sent before the one
// that is queued next.
func (p *serverPeer) nextPlace() uint64 { return p.out.count.Accepted - p.out.count.Dropped.Unwanted }

// finish ends c, with its reply if err is nil.
func (r *Requester) finish(c *Call, err error) {
	if p := c.peer; p != nil {
		r.calls.remove(c)
		p.calls--
		if p.plain == c {
			p.plain = nil
		}
		r.wakeForRoom()
		p.closeIfDone()
	}
	c.peer, c.done, c.err = nil, true, err
	c.waiter.wakeAll()
	if c.Stream != nil && errors.Is(err, errRefused) {
		c.Stream.end(nil) // the refusal is the reply, unless another peer is asked
	} else if c.Stream != nil {
		c.Stream.end(err)
	}
	if c == r.step.call {
		r.inbox.arrivals.wakeAll()
		r.inbox.signalReadable()
	}
}

// abandon ends a call that nobody waits for any more.
func (r *Requester) abandon(c *Call, err error) {
	if c.done {
		return
	}
	if p := c.peer; p != nil {
		expired := errors.Is(err, context.DeadlineExceeded)
		if expired && !c.mayOutlastDeadline() {
			p.failed(r.now(), true)
		}
		r.withdrawRequest(c, p, expired)
	}
	r.finish(c, err)
	r.dispatch()
}

// withdrawRequest spares p the work of an abandoned call, as far as it can.
func (r *Requester) withdrawRequest(c *Call, p *serverPeer, expired bool) {
	unwritten := c.place >= p.nextPlace()-uint64(p.out.msgs) && p.state == peerOpen
	if !unwritten {
		c.markRun()
	}
	switch {
	case p.plain == c:
		p.fail(errAbandoned)
	case unwritten:
		p.hasAbandoned = true
	case p.hello == nil:
		p.overdue++
		p.overduePlace = max(p.overduePlace, c.place)
	case c.Envelope:
		p.sendSignal(callwire.Signal{Type: callwire.TypeCancel, Call: c.id, Expired: expired})
	}
}

// CancelStream ends the call of a stream that has begun, unless it has ended.
// It takes the lock itself.
func (r *Requester) CancelStream(c *Call, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.abandon(c, err)
}

// CloseStream must be called once for each call whose stream has begun. Unless
// the call has ended, it is cancelled for the reason err, which may be nil. CloseStream
// takes the lock itself.
func (r *Requester) CloseStream(c *Call, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.begun() {
		r.abandon(c, cmp.Or(err, context.Canceled))
		r.deactivate()
	}
}

func (r *Requester) join(joined *peer) (peerRole, error) {
	p := &serverPeer{callPeer: newCallPeer(joined), requester: r, nameHash: nameHash(joined)}
	p.maxCalls = r.maxCalls(p)
	r.servers.push(p)
	return p, nil
}

func (r *Requester) backlog() *boundedQueue { return &r.unassigned }

func (p *serverPeer) leave() {
	r := p.requester
	err := fmt.Errorf("%w: %s: %s", socket.ErrPeerLost, p.info.Address, p.cause.Error())
	if r.phase == closed {
		err = net.ErrClosed
	}
	for c := range r.calls.all {
		if c.peer == p {
			c.markRun()
			r.finish(c, err)
		}
	}
	r.servers.remove(p)
	r.room.wakeAll()
}

func (r *Requester) busy() bool { return r.active > 0 }

package engine

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/socket"
)

// A callerPeer is a peer of a Replier.
type callerPeer struct {
	callPeer
	replier *Replier
	queue   requestQueue

	received uint64 // messages of more than one frame, which a go-away counts
	accepted uint64 // how many of those had come when disconnect was called

	handling  int                  // the handlers that are running for this peer
	calls     map[uint64]*Exchange // the running calls that can be cancelled, by key
	lastKey   uint64
	abandoned int // the running calls whose reply is no longer wanted
	streams   int // the running calls that have a stream, and are not abandoned
	bytes     int // the size of the running calls' requests, and of unfinished items
}

// The causes with which the context of a call ends.
var (
	errCallerLost      = fmt.Errorf("%w: the caller's connection ended", context.Canceled)
	errCallerCancelled = fmt.Errorf("%w by the caller", context.Canceled)
	errServerClosed    = fmt.Errorf("the server was closed: %w", net.ErrClosed)
)

// track makes x a call that can be cancelled. The call's key is its id. If it has no id, or
// the id is in use, the key is a number that no id can be.
func (p *callerPeer) track(x *Exchange) {
	x.key = uint64(x.id)
	if !x.hasID || p.calls[x.key] != nil {
		p.lastKey++
		x.key, x.hasID = 1<<32+p.lastKey, false
	}
	if p.calls == nil {
		p.calls = make(map[uint64]*Exchange)
	}
	p.calls[x.key] = x
	p.bytes += x.size
}

func (p *callerPeer) untrack(x *Exchange) {
	delete(p.calls, x.key)
	p.bytes -= x.size
	if x.abandoned {
		p.abandoned--
	} else if x.stream != nil {
		p.streams--
	}
}

// cancel ends a call that is running, or keeps a waiting call from being run.
func (p *callerPeer) cancel(id uint32, expired bool) {
	x := p.calls[uint64(id)]
	switch {
	case x == nil:
		p.queue.cancel(id)
	case expired && x.Context.expiresSoon():
		x.abandon() // the handler is to see the deadline, and not a cancellation
		if x.stream != nil {
			x.stream.end(context.DeadlineExceeded)
		}
	default:
		x.cancel(errCallerCancelled)
	}
}

func (p *callerPeer) cancelAll(cause error) {
	for _, x := range p.calls {
		x.cancel(cause)
	}
}

// stream returns the stream of a running call, or nil.
func (p *callerPeer) stream(id uint32) *Stream {
	if x := p.calls[uint64(id)]; x != nil {
		return x.stream
	}
	return nil
}

// takePart gives frames to a stream, and reports whether they were a part of an item.
func (p *callerPeer) takePart(frames [][]byte, wire []byte) bool {
	id, part, ok := callwire.ParsePart(frames)
	t := p.stream(id)
	return ok && t != nil && t.addPart(part, wire)
}

// countItem counts n more bytes of an item that has size bytes so far. An item that is alone
// may exceed the limit, as a request may.
func (p *callerPeer) countItem(n, size int) error {
	p.bytes += n
	if n > 0 && p.bytes > p.replier.limits.Bytes && p.bytes-size > callwire.MaxPart {
		return fmt.Errorf("%w: this caller's requests and items fill the %d bytes of MaxBytesPerPeer", socket.ErrLimit, p.replier.limits.Bytes)
	}
	return nil
}

// A requestQueue records when each request in a peer's receive queue came, and which requests
// have been cancelled. It has an entry for each read, not for each request, since one read
// brings many requests.
type requestQueue struct {
	pushed, popped uint64
	arrivals       ring[arrival]
	cancels        ring[cancellation]
	cancelled      map[uint32]bool // the ids in cancels
}

// An arrival is the time of one read. That read brought the requests between the position of
// the previous arrival and the position before.
type arrival struct {
	before uint64
	at     time.Duration
}

// A cancellation is kept until the queue has passed the position before, which was the end of
// the queue when the cancel came. By then the request has been dropped, if it was in the queue
// at all.
type cancellation struct {
	before uint64
	id     uint32
}

// stamp notes the time of the requests that were just pushed.
func (q *requestQueue) stamp(now time.Duration) {
	// Past 1,024 arrivals, the latest are merged to bound their memory. That can make a
	// request look younger than it is, but never older.
	if n := q.arrivals.n; n >= 1024 {
		*q.arrivals.slot(n - 1) = arrival{q.pushed, now}
	} else {
		q.arrivals.push(arrival{q.pushed, now})
	}
}

// pop returns when the first request came, and forgets it.
func (q *requestQueue) pop() time.Duration {
	first := q.arrivals.at(0)
	q.popped++
	if q.popped == first.before {
		q.arrivals.pop()
	}
	for q.cancels.n > 0 && q.cancels.at(0).before <= q.popped {
		delete(q.cancelled, q.cancels.pop().id)
	}
	return first.at
}

func (q *requestQueue) cancel(id uint32) {
	// Some cancels are for calls that were just answered. So there can be more cancels than
	// requests, but an honest caller does not send many more.
	if waiting := q.pushed - q.popped; waiting == 0 || uint64(q.cancels.n) > 2*waiting+1024 {
		return
	}
	if q.cancelled == nil {
		q.cancelled = make(map[uint32]bool)
	}
	q.cancelled[id] = true
	q.cancels.push(cancellation{q.pushed, id})
}

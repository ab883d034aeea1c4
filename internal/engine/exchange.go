package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/socket"
)

// An Answerer makes the reply to a request. A nil reply is not sent. An error or a
// panic is counted and logged, whether or not there is a reply.
type Answerer func(x *Exchange) (reply [][]byte, err error)

// An Exchange is a request that is being answered. It is valid until its Answerer returns, and
// is then reused for another request.
type Exchange struct {
	// Request is the frames that follow the request's route. The Answerer must return the
	// loan.
	Request Loan
	// Context is nil unless the socket serves calls.
	Context *CallContext
	// Enveloped says that the caller expects an envelope. If there is no proper reply, such a
	// caller is sent an error envelope.
	Enveloped bool
	// Buffer is memory for the reply.
	Buffer []byte

	server  *server
	peer    *callerPeer
	hello   *callwire.Hello // the peer's hello, as it was when the request was taken
	route   socket.Msg
	id      uint32
	hasID   bool
	key     uint64 // in callerPeer.calls
	size    int
	arrived time.Duration
	started time.Duration
	timing  atomic.Pointer[HandlerTiming]
	inline  bool // the handler was expected to be quick
	blocked bool // HandlerTiming.block has been called for this run

	stream    *Stream
	abandoned bool // the caller wants no reply

	reply [1][]byte
	slab  slab
}

var exchanges = sync.Pool{New: func() any { return new(Exchange) }}

// maxBuffer bounds the memory that a pooled Exchange keeps.
const maxBuffer = 64 << 10

// reset lets go of what the last request used. It keeps only small buffers.
func (x *Exchange) reset() {
	x.Request, x.Context, x.server, x.peer, x.stream, x.reply[0] = Loan{}, nil, nil, nil, nil, nil
	if cap(x.Buffer) > maxBuffer || x.size > maxBuffer {
		x.Buffer, x.route = nil, socket.Msg{}
	}
}

func (x *Exchange) release() {
	x.reset()
	exchanges.Put(x)
}

// Arrived returns when the request was read from its connection.
func (x *Exchange) Arrived() time.Time { return x.server.born.Add(x.arrived) }

// SetTimeout gives the Context a deadline, counted from the request's arrival.
func (x *Exchange) SetTimeout(timeout time.Duration) { x.Context.setDeadline(x.Arrived().Add(timeout)) }

// Reply returns one frame as a reply, with no allocation.
func (x *Exchange) Reply(frame []byte) [][]byte {
	x.reply[0] = frame
	return x.reply[:]
}

// CheckReply refuses a reply that is too large for this socket or for the caller's.
func (x *Exchange) CheckReply(reply [][]byte) error {
	cfg, m := &x.server.cfg, Message{route: x.route.Frames, Frames: reply}
	frames, payload, _ := m.measure()
	if payload > cfg.MaxMessageSize || frames > cfg.MaxFrames {
		return tooLarge(cfg, uint64(payload), frames)
	}
	return checkTakes(x.hello, "the caller", payload, frames)
}

// Begin says which handler is about to run, by giving its timing. Unless the handler is
// expected to be quick, another goroutine takes over the requests behind this one.
func (x *Exchange) Begin(h *HandlerTiming) {
	x.timing.Store(h)
	x.inline = h.expectQuick.Load()
	if x.inline {
		return
	}
	v := x.server
	v.mu.Lock()
	defer v.mu.Unlock()
	v.ensureLeader()
	x.started = v.now() // starting a goroutine is not the handler's time
}

// ErrNoSignals is why OpenStream fails for a caller that cannot have a stream.
var ErrNoSignals = errors.New("a stream needs a caller that has said hello, is connected directly, and gives each call its own id of 4 bytes")

// OpenStream is Begin for a call with a stream. It sends a credit, which tells the caller that
// the handler has started. The credit is of zero bytes unless the caller is to send items.
func (x *Exchange) OpenStream(callerSends bool) (*Stream, error) {
	v, p := x.server, x.peer
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case !x.hasID || !p.takesSignals():
		return nil, ErrNoSignals
	case p.streams >= v.limits.Streams:
		return nil, ErrTooManyStreams
	case x.abandoned:
		return nil, context.Canceled
	}
	p.streams++
	x.stream = new(Stream)
	x.stream.open(&p.callPeer, x.id, callwire.Window, 0)
	x.stream.caller = p
	if callerSends {
		x.stream.grant(callwire.Window)
	} else {
		x.stream.grant(0)
	}
	v.ensureLeader()
	return x.stream, nil
}

// cancel ends the call for a caller that wants no reply.
func (x *Exchange) cancel(cause error) {
	x.abandon()
	x.end(cause)
}

// abandon notes that the caller wants no reply. The caller no longer counts the call against
// its limit, although the handler may still be running.
func (x *Exchange) abandon() {
	if x.abandoned {
		return
	}
	x.abandoned = true
	p := x.peer
	p.abandoned++
	if x.stream != nil {
		p.streams--
	}
}

func (x *Exchange) end(cause error) {
	x.Context.end(cause)
	if x.stream != nil {
		x.stream.end(cause)
	}
}

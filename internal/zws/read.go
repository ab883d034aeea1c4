package zws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/coder/websocket"

	"github.com/skeinmq/skein/internal/zmtp"
)

const (
	defaultMaxFrameSize = 64 << 20

	// freeHolding is the memory that a fragmented message may take unreported.
	freeHolding = 64 << 10
)

// A fragmented message is gathered in pooled blocks.
const blockSize = 32 << 10

type block = [blockSize]byte

var blocks = sync.Pool{New: func() any { return new(block) }}

// presumedPartner gives the type of a peer that speaks the bare subprotocol,
// in which it has no way to say.
var presumedPartner = map[string]string{
	"PAIR": "PAIR", "PUSH": "PULL", "PULL": "PUSH",
	"PUB": "SUB", "XPUB": "SUB", "SUB": "PUB", "XSUB": "PUB",
	"REQ": "REP", "REP": "DEALER", "DEALER": "DEALER", "ROUTER": "DEALER",
}

// A wsReader turns WebSocket messages into a ZMTP stream. A ZMTP frame starts
// with its length, so a fragmented message must be gathered first. Any other
// is passed on as it arrives.
type wsReader struct {
	mu      sync.Mutex
	ws      *websocket.Conn
	wire    wire
	client  bool
	limit   int
	partner string // the type to put in a READY that is yet to be made up
	heard   func(pinged bool)
	holding func(bytes int) error
	err     error

	// The current frame is head, and then left bytes from parts or else body.
	head    []byte
	left    int
	body    io.Reader
	parts   []*block
	offset  int  // in parts[0]
	held    bool // holding has been told of parts
	midway  bool // a message has begun and not ended
	scratch [zmtp.MaxHeaderSize]byte
}

func (r *wsReader) begin(ws *websocket.Conn, o *Options, client, bare bool) {
	ws.SetReadLimit(-1) // next applies ours
	r.ws, r.client, r.limit = ws, client, cmp.Or(o.MaxFrameSize, defaultMaxFrameSize)
	r.head = zmtp.Greeting{Mechanism: o.mechanism(), Legacy: true}.Append(nil)
	if bare {
		r.partner = presumedPartner[o.SocketType]
	}
}

func (r *wsReader) hear(pinged bool) {
	if r.heard != nil {
		r.heard(pinged)
	}
}

// read returns all that has arrived and fits, and waits only if that is nothing.
func (r *wsReader) read(p []byte) (n int, err error) {
	for n < len(p) && r.err == nil {
		var got int
		switch {
		case len(r.head) > 0:
			got = copy(p[n:], r.head)
			r.head = r.head[got:]
		case r.parts != nil:
			got, r.err = r.readParts(p[n:])
		case r.left > 0:
			// Package websocket waits until it has all that it is asked for.
			arrived := r.left - int(r.wire.left) + r.wire.buf.Buffered()
			if arrived == 0 && n > 0 {
				return n, nil
			}
			got, r.err = r.readBody(p[n:][:min(len(p)-n, r.left, max(arrived, 1))])
		case n > 0 && !r.wire.messageWaits():
			return n, nil
		default:
			r.err = r.next()
		}
		n += got
	}
	if n > 0 {
		return n, nil
	}
	return 0, r.err
}

func (r *wsReader) readBody(p []byte) (int, error) {
	n, err := r.body.Read(p)
	if err != nil {
		return 0, err // the bytes may still be masked
	}
	r.left -= n
	return n, nil
}

// next waits for a message, and makes it the current frame.
func (r *wsReader) next() error {
	r.midway = false
	kind, body, err := r.ws.Reader(context.Background())
	switch {
	case err != nil:
		return err
	case kind != websocket.MessageBinary:
		return errors.New("a WebSocket message is text, and ZWS allows only binary ones")
	case r.client && r.wire.frame.masked:
		return errors.New("a WebSocket frame is masked, which only a client's may be")
	}
	frame := r.wire.frame
	r.body, r.midway = body, true
	if _, err := io.ReadFull(body, r.scratch[:1]); errors.Is(err, io.EOF) {
		return errors.New("a WebSocket message is empty, and ZWS needs a flags byte")
	} else if err != nil {
		return err
	}
	flags, limit := r.scratch[0]&zwsMore, r.limit
	if r.scratch[0]&zwsCommand != 0 {
		flags, limit = flags|zmtp.Command, zmtp.MaxCommandSize
	}
	switch {
	case r.partner != "":
		return r.makeReady()
	case frame.first&wsFinal == 0:
		if err := r.gather(limit); err != nil {
			_ = r.freeParts() // reading has failed already
			return err
		}
	case frame.payload-1 > int64(limit):
		return tooLarge(limit)
	default:
		r.left = int(frame.payload - 1)
	}
	r.head = zmtp.AppendHeader(r.scratch[:0], flags, r.left)
	return nil
}

func tooLarge(limit int) error {
	return fmt.Errorf("%w: a frame may have %d bytes", ErrTooLarge, limit)
}

// makeReady turns the first message of the bare subprotocol into a READY.
func (r *wsReader) makeReady() error {
	identity, err := io.ReadAll(io.LimitReader(r.body, zmtp.MaxIdentitySize+1))
	if err != nil {
		return err
	}
	if len(identity) > zmtp.MaxIdentitySize {
		return fmt.Errorf("the first message of %s is the peer's identity, and may have %d bytes", bareProtocol, zmtp.MaxIdentitySize)
	}
	r.head = zmtp.AppendCommand(nil, zmtp.Ready, zmtp.Metadata{SocketType: r.partner, Identity: string(identity)}.Append(nil))
	r.partner = ""
	return nil
}

// gather reads the rest of a fragmented message into parts.
func (r *wsReader) gather(limit int) error {
	if r.holding == nil {
		limit = min(limit, freeHolding)
	}
	for {
		// One byte shows whether the message goes on, before memory is spent on it.
		room := r.scratch[:1]
		at := r.left % blockSize
		if at > 0 {
			room = r.parts[len(r.parts)-1][at:]
		}
		n, err := r.body.Read(room)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case n > limit-r.left:
			return tooLarge(limit)
		case at == 0:
			if err := r.addPart(room[0]); err != nil {
				return err
			}
		}
		r.left += n
		r.hear(false)
	}
}

func (r *wsReader) addPart(first byte) error {
	if size := (len(r.parts) + 1) * blockSize; size > freeHolding {
		r.held = true
		if err := r.holding(size); err != nil {
			return err
		}
	}
	part := blocks.Get().(*block)
	part[0] = first
	r.parts = append(r.parts, part)
	return nil
}

func (r *wsReader) readParts(p []byte) (int, error) {
	n := copy(p[:min(len(p), r.left)], r.parts[0][r.offset:])
	r.left -= n
	if r.offset += n; r.offset == blockSize {
		blocks.Put(r.parts[0])
		r.parts[0], r.parts, r.offset = nil, r.parts[1:], 0
	}
	if r.left == 0 {
		return n, r.freeParts()
	}
	return n, nil
}

func (r *wsReader) freeParts() error {
	for _, part := range r.parts {
		blocks.Put(part)
	}
	r.parts, r.offset = nil, 0
	if !r.held {
		return nil
	}
	r.held = false
	return r.holding(0)
}

// explain turns the error that ended reading into what a stream would say.
func (r *wsReader) explain(err error) error {
	closing, isClose := errors.AsType[websocket.CloseError](err)
	switch {
	case isClose && !isOrderly(closing.Code):
		return fmt.Errorf("the peer closed the WebSocket with status %d: %+q", closing.Code, closing.Reason)
	case isClose, errors.Is(err, errHungUp): // libzmq sends no close frame
		if r.midway || !isClose && r.wire.buf.Buffered() > 0 {
			return io.ErrUnexpectedEOF
		}
		return io.EOF
	case r.wire.err != nil && errors.Is(err, r.wire.err):
		return r.wire.err
	}
	return err
}

func isOrderly(code websocket.StatusCode) bool {
	return code == websocket.StatusNormalClosure || code == websocket.StatusGoingAway || code == websocket.StatusNoStatusRcvd
}

// tryRelease frees r's memory, unless a read is under way. It would otherwise
// stay for good, since package websocket sets a finalizer and refers back to us.
func (r *wsReader) tryRelease() {
	if !r.mu.TryLock() {
		return
	}
	defer r.mu.Unlock()
	if r.ws != nil {
		_ = r.ws.CloseNow() // closes only the wire
	}
	r.ws, r.parts, r.err = nil, nil, net.ErrClosed
}

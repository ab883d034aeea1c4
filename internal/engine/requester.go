package engine

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// Requester matches replies to requests. It is the role of REQ.
//
// A request is either [id, "", body...], of which a connection carries many at
// once, or plain, ["", body...], of which it carries one.
type Requester struct {
	*Socket
	calls  map[uint32]*call // those that have been given to a peer
	lastID uint32
	spare  ring[*call]
	active int // callers inside Request
	step   lockStep
}

// A call is one request, from when it is queued until it is answered.
type call struct {
	id    uint32
	tag   [4]byte // id, as a frame
	peer  *peer
	place uint64 // how many messages the peer's queue had accepted before it

	done   bool
	reply  socket.Msg
	err    error
	waiter waitList
}

// errUnsent ends a call whose peer died before any of the request was written.
var errUnsent = errors.New("the request was not written")

// errAbandoned ends a connection on which a late reply could pass for the next.
var errAbandoned = fmt.Errorf("%w, since a request without an id was abandoned", closedHereError{})

// NewRequester returns a REQ socket.
func NewRequester(cfg socket.Config) *Requester {
	r := &Requester{Socket: New(Req, cfg), calls: make(map[uint32]*call), lastID: rand.Uint32()}
	r.role = r
	return r
}

// Request sends a request and waits for its reply. If the connection ends
// first, it asks again if the request was never written or may be repeated.
func (r *Requester) Request(ctx context.Context, m *Message, repeat bool) (socket.Msg, error) {
	if m.empty() {
		return socket.Msg{}, errNoFrames
	}
	r.mu.Lock()
	c := r.newCall()
	r.active++
	r.mu.Unlock()

	route := [][]byte{c.tag[:], nil}
	if r.cfg.OmitRequestID {
		route = route[1:]
	}
	m = m.behind(route)
	size, encoded, err := r.prepare(ctx, m)
	defer encoded.release()

	r.mu.Lock()
	defer r.mu.Unlock()
	for again := err == nil; again; {
		err = r.attempt(ctx, c, m, size, encoded)
		again = errors.Is(err, errUnsent) || repeat && errors.Is(err, socket.ErrPeerLost) && ctx.Err() == nil
	}
	reply := c.reply
	c.reply = socket.Msg{}
	r.spare.push(c)
	if r.active--; r.phase == draining {
		r.wakeAll(&r.changed)
	}
	return reply, err
}

func (r *Requester) newCall() *call {
	if r.spare.n == 0 {
		r.spare.push(new(call))
	}
	c := r.spare.pop()
	for r.lastID++; r.calls[r.lastID] != nil; {
		r.lastID++
	}
	c.id = r.lastID
	binary.LittleEndian.PutUint32(c.tag[:], c.id)
	return c
}

// attempt gives the request to one peer, and waits for the outcome.
func (r *Requester) attempt(ctx context.Context, c *call, m *Message, size int, encoded *block) error {
	var p *peer
	for {
		if r.phase != running {
			return net.ErrClosed
		}
		if p = r.choose(r.cfg.OmitRequestID); p != nil {
			break
		}
		if err := r.wait(ctx, &r.room, false); err != nil {
			return err
		}
	}
	r.assign(c, p, r.cfg.OmitRequestID)
	p.out.put(m, size, encoded)
	p.flush()
	for !c.done {
		if err := r.awaitInput(ctx, &c.waiter); err != nil {
			r.abandon(c, err)
		}
	}
	return c.err
}

// choose returns the peer with the fewest requests in flight, taking equals in
// turn, or nil if none can take one.
func (r *Requester) choose(plain bool) (best *peer) {
	if r.warmingUp() {
		return nil
	}
	for i := range r.rotation.n {
		p := r.rotation.at(i)
		if p.hasRoom() && (!plain || p.plain == nil) && (best == nil || p.requests < best.requests) {
			if best = p; p.requests == 0 {
				break
			}
		}
	}
	if best != nil && r.rotation.n > 1 {
		r.rotation.remove(best)
		r.rotation.push(best)
	}
	return best
}

// assign records that c's request is the next message for p.
func (r *Requester) assign(c *call, p *peer, plain bool) {
	c.peer, c.place, c.done, c.err = p, p.out.count.Accepted, false, nil
	r.calls[c.id], r.started = c, true
	p.requests++
	if plain {
		p.plain = c
	}
}

// finish ends c, with its reply if err is nil.
func (r *Requester) finish(c *call, err error) {
	if p := c.peer; p != nil {
		delete(r.calls, c.id)
		p.requests--
		if p.plain == c {
			p.plain = nil
			r.wakeAll(&r.room)
		}
	}
	c.peer, c.done, c.err = nil, true, err
	r.wakeAll(&c.waiter)
	if c == r.step.call {
		r.wakeAll(&r.arrivals)
		r.signalReadable()
	}
}

// abandon ends a call that nobody waits for any more.
func (r *Requester) abandon(c *call, err error) {
	if c.done {
		return
	}
	if c.peer != nil && c.peer.plain == c {
		c.peer.fail(errAbandoned)
	}
	r.finish(c, err)
}

func (r *Requester) receive(p *peer, b *block) {
	for wire := range b.messages {
		r.frames, _ = zmtp.NextMessage(r.frames[:0], wire)
		switch c, body := r.answered(p, r.frames); {
		case c == nil || len(body) == 0:
			p.in.count.Accepted++
			p.in.count.Dropped.Unwanted++
		case c == r.step.call:
			r.enqueue(p, blockOf(wire, 1)) // it waits in the inbox for Recv
			r.finish(c, nil)
		default:
			p.in.count.Accepted++
			p.copyOut(&c.reply, body, len(wire))
			p.countDelivered(len(wire))
			clear(body) // or a huge block would be kept alive
			r.finish(c, nil)
		}
	}
	// A lone reply makes a conversation. After several, as many callers will
	// ask again at once, and their requests are better written together.
	r.caughtUp = b.msgs == 1
	b.release()
	r.dispatch()
}

// answered returns the call that frames answer, if p was asked, and their body.
func (r *Requester) answered(p *peer, frames [][]byte) (*call, [][]byte) {
	if len(frames[0]) == 0 {
		return p.plain, frames[1:]
	}
	if len(frames) > 1 && len(frames[0]) == 4 && len(frames[1]) == 0 {
		if c := r.calls[binary.LittleEndian.Uint32(frames[0])]; c != nil && c.peer == p && p.plain != c {
			return c, frames[2:]
		}
	}
	return nil, nil
}

// reclaim sends back to their callers the requests of which nothing was written.
func (r *Requester) reclaim(p *peer) {
	count := &p.out.count
	firstUnwritten := count.Delivered + count.Dropped.Partial
	if p.batch != nil {
		firstUnwritten += uint64(p.batch.msgs)
	}
	unwritten := p.out.clear()
	for _, c := range r.calls {
		if c.peer == p && c.place >= firstUnwritten {
			unwritten--
			count.Accepted--
			r.finish(c, errUnsent)
			r.requeueStep(c)
		}
	}
	count.Dropped.Disconnected += unwritten // abandoned ones
	r.dispatch()
}

func (r *Requester) leave(p *peer) {
	err := fmt.Errorf("%w: %s: %s", socket.ErrPeerLost, p.info.Address, p.cause.Error())
	if r.phase == closed {
		err = net.ErrClosed
	}
	for _, c := range r.calls {
		if c.peer == p {
			r.finish(c, err)
		}
	}
	r.wakeAll(&r.room)
}

func (r *Requester) busy() bool { return r.active > 0 }

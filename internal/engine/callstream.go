package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// itemBacklog is the size of a peer's send queue at which streams stop adding to it. So a
// request or a reply never waits behind more bytes of items than that.
const itemBacklog = 128 << 10

// A Stream carries the items of one call, in both directions. One Send and one Recv may run at
// the same time.
//
// Invariant: the parts that wait for Recv are at most one window and one part, since the peer
// needs credit to send. So the connection is always read, however slow the receiver is.
type Stream struct {
	peer   *callPeer
	caller *callerPeer // the same peer on the server's side, and nil on the caller's
	id     [callwire.IDSize]byte

	running bool  // the server has said that the handler has started
	begun   bool  // items may have flowed: the server has sent a part, or credit for one
	flowing bool  // the server has sent a part
	err     error // why the call has ended

	credit  int // the bytes that this side may send
	granted int // the bytes that the peer may send
	parts   blockQueue
	senders waitList // callers of Send that wait for credit
	readers waitList

	// Only Recv uses these fields, and it does so without the lock.
	current  *block // the parts that Recv has taken out of the queue
	consumed int    // the cost of the received parts, not yet granted again as credit
}

// ErrReplied is the error of a stream whose call has ended with its reply.
var ErrReplied = errors.New("the call has had its reply")

// Begun reports whether the server has sent an item, or credit for one. It needs no
// lock once Request has returned.
func (t *Stream) Begun() bool { return t.begun }

// Ended reports whether the call has ended. It takes the lock itself.
func (t *Stream) Ended() bool {
	t.peer.s.mu.Lock()
	defer t.peer.s.mu.Unlock()
	return t.err != nil
}

// EndSending ends the stream of a handler that has returned, so that any goroutine that the
// handler has left in Send fails. It takes the lock itself.
func (t *Stream) EndSending() {
	t.peer.s.mu.Lock()
	defer t.peer.s.mu.Unlock()
	t.end(context.Canceled)
}

// open readies the stream for a call that has just been given to p.
func (t *Stream) open(p *callPeer, id uint32, credit, granted int) {
	*t = Stream{peer: p, credit: credit, granted: granted}
	binary.LittleEndian.PutUint32(t.id[:], id)
}

// end makes Send fail at once. Recv fails once it has returned the items that have come.
func (t *Stream) end(err error) {
	if t.err != nil {
		return
	}
	t.err = cmp.Or(err, ErrReplied)
	t.senders.wakeAll()
	t.readers.wakeAll()
	t.peer.itemSenders.wakeAll()
	if err != nil {
		t.peer.interrupt() // a woken caller may be reading the connection
	}
}

func (t *Stream) addCredit(n int) {
	t.credit = min(t.credit+n, math.MaxInt/2)
	t.senders.wakeAll()
}

// addPart queues a part for Recv, and reports whether the peer had the credit to send it. The
// part is a slice of wire, which is its encoded message.
func (t *Stream) addPart(part, wire []byte) bool {
	p := t.peer
	if t.granted <= 0 || len(part) > callwire.MaxPart {
		p.fail(fmt.Errorf("%w: a stream sent %d bytes with %d of credit, and a part may have %d", socket.ErrProtocol, len(part), t.granted, callwire.MaxPart))
		return false
	}
	t.granted -= callwire.Cost(part)
	copy(t.parts.grow(len(wire), 1)[:len(wire)], wire)
	p.in.count.Accepted++
	p.countDelivered(len(wire))
	t.readers.wakeAll()
	return true
}

// grant lets the peer send n more bytes.
func (t *Stream) grant(n int) {
	t.granted += n
	t.peer.sendSignal(callwire.Signal{Type: callwire.TypeCredit, Call: binary.LittleEndian.Uint32(t.id[:]), Bytes: n})
}

var moreFrame = []byte(callwire.More)

// Send queues an item, and waits while there is no credit for it.
// It takes the lock itself.
func (t *Stream) Send(ctx context.Context, item []byte) error {
	p, s := t.peer, t.peer.s
	size := len(t.id) + len(item) + len(moreFrame)
	if size > s.cfg.MaxMessageSize {
		return tooLarge(&s.cfg, uint64(size), 0)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := checkTakes(p.hello, p.info.Address, size, 0); err != nil {
		return err
	}
	for len(item) > 0 {
		if err := t.awaitRoom(ctx); err != nil {
			return err
		}
		part := item[:min(len(item), callwire.MaxPart)]
		item = item[len(part):]
		m := Message{Frames: [][]byte{t.id[:], part, moreFrame}}
		if len(item) == 0 {
			m.Frames = m.Frames[:2]
		}
		_, _, size := m.measure()
		t.credit -= callwire.Cost(part)
		p.out.put(&m, size, nil)
		p.flush()
	}
	return nil
}

// awaitRoom waits until the stream may queue a part.
func (t *Stream) awaitRoom(ctx context.Context) (err error) {
	p, s := t.peer, t.peer.s
	for err == nil {
		switch {
		case t.err != nil:
			return t.err
		case t.credit <= 0, p.state != peerOpen: // the call of a lost peer is about to end
			err = s.awaitInput(ctx, &t.senders)
		case p.out.msgs > 0 && (p.out.size >= itemBacklog || !p.out.halfEmpty(p.out.msgs, p.out.size)):
			err = s.wait(ctx, &p.itemSenders, nil)
		default:
			return nil
		}
	}
	return err
}

// Recv returns the next item, which is valid until the next Recv.
// It takes the lock itself.
func (t *Stream) Recv(ctx context.Context) ([]byte, error) {
	part, more, err := t.nextPart(ctx)
	if !more {
		return part, err
	}
	var parts [][]byte
	size := 0
	defer func() { _ = t.countItem(-size, 0) }() // giving back cannot fail
	for err == nil {
		size += len(part)
		if err := t.countItem(len(part), size); err != nil {
			return nil, err
		}
		if !more {
			return bytes.Join(append(parts, part), nil), nil
		}
		parts = append(parts, bytes.Clone(part))
		part, more, err = t.nextPart(ctx)
		if more && len(part) < callwire.MaxPart {
			err = fmt.Errorf("%w: a part that is not the last of its item has %d bytes, and must have %d", socket.ErrProtocol, len(part), callwire.MaxPart)
		}
	}
	return nil, err
}

// countItem accounts for n more bytes of an item that is being put together, and has
// size bytes so far. It takes the lock itself.
func (t *Stream) countItem(n, size int) error {
	s := t.peer.s
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if t.caller != nil {
		err = t.caller.countItem(n, size)
	}
	if size > s.cfg.MaxMessageSize {
		err = tooLarge(&s.cfg, uint64(size), 0)
	}
	return err
}

// nextPart returns the next part, and whether its item has more. It takes the
// lock only once for each block of parts.
func (t *Stream) nextPart(ctx context.Context) (part []byte, more bool, err error) {
	if t.current == nil || t.current.len() == 0 {
		if err := t.nextBlock(ctx); err != nil {
			return nil, false, err
		}
	}
	var room [3][]byte
	frames, size := zmtp.NextMessage(room[:0], t.current.bytes())
	t.current.off += size
	t.consumed += callwire.Cost(frames[1])
	return frames[1], len(frames) == 3, nil
}

func (t *Stream) nextBlock(ctx context.Context) error {
	s := t.peer.s
	t.current.release()
	t.current = nil
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.consumed >= callwire.Window/4 && t.err == nil {
		t.grant(t.consumed)
		t.consumed = 0
	}
	for t.parts.head == nil {
		if t.err != nil {
			return t.err
		}
		if err := s.awaitInput(ctx, &t.readers); err != nil {
			return err
		}
	}
	t.current = t.parts.unlink()
	t.parts.hint = min(t.current.len(), callwire.MaxPart)
	return nil
}

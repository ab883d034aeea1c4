package engine

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// A Message is what a caller sends.
type Message struct {
	Frames [][]byte
	// AppendLast, unless it is nil, writes one more frame straight into a queue.
	// It appends exactly LastSize bytes. It may be called more than once, and with
	// the socket's lock held, so it must not run the user's code.
	AppendLast func(dst []byte) []byte
	LastSize   int

	route [][]byte // the frames that a role puts in front
}

func (m *Message) empty() bool { return len(m.Frames) == 0 && m.AppendLast == nil }

// behind returns a copy of m that has a route in front. It is inlined, so the copy is on the
// caller's stack.
func (m *Message) behind(route [][]byte) *Message {
	return &Message{m.Frames, m.AppendLast, m.LastSize, route}
}

// measure returns m's number of frames, their size, and its encoded size.
func (m *Message) measure() (frames, payload, size int) {
	for _, f := range m.route {
		payload, size = payload+len(f), size+zmtp.FrameSize(len(f))
	}
	for _, f := range m.Frames {
		payload, size = payload+len(f), size+zmtp.FrameSize(len(f))
	}
	frames = len(m.route) + len(m.Frames)
	if m.AppendLast == nil {
		return frames, payload, size
	}
	return frames + 1, payload + m.LastSize, size + zmtp.FrameSize(m.LastSize)
}

// appendTo appends m as it goes on the wire.
func (m *Message) appendTo(dst []byte) []byte {
	dst = zmtp.AppendLeading(dst, m.route)
	if m.AppendLast == nil {
		return zmtp.AppendMessage(dst, m.Frames)
	}
	dst = zmtp.AppendLeading(dst, m.Frames)
	return m.AppendLast(zmtp.AppendHeader(dst, 0, m.LastSize))
}

var errNoFrames = errors.New("a message needs at least one frame")

// prepare checks a message that is about to be sent, and returns its encoded size. It is
// called without the lock, so it is also the place to encode a large message. Such a message,
// or any message under KeepLatest, gets a block to itself, which the caller must release.
func (m *Message) prepare(ctx context.Context, cfg *socket.Config) (size int, encoded *block, err error) {
	if err := ctx.Err(); err != nil {
		return 0, nil, err
	}
	frames, payload, size := m.measure()
	switch {
	case frames == 0:
		return 0, nil, errNoFrames
	case payload > cfg.MaxMessageSize || frames > cfg.MaxFrames:
		return 0, nil, tooLarge(cfg, uint64(payload), frames)
	case size > batchSize/2 || cfg.Overflow == socket.KeepLatest:
		encoded = newBlock(size)
		encoded.buf, encoded.msgs = m.appendTo(encoded.buf), 1
	}
	return size, encoded, nil
}

func tooLarge(c *socket.Config, size uint64, frames int) error {
	if frames > c.MaxFrames {
		return fmt.Errorf("%w: a message has more than the %d frames of MaxFrames", socket.ErrLimit, c.MaxFrames)
	}
	return fmt.Errorf("%w: a message has at least %d bytes, and MaxMessageSize is %d", socket.ErrLimit, size, c.MaxMessageSize)
}

// sendWhen calls queue until it reports that it has taken the message, waiting
// for room between calls. It takes the lock itself.
func (s *Socket) sendWhen(ctx context.Context, m *Message, queue func(size int, encoded *block) (bool, error)) error {
	size, encoded, err := m.prepare(ctx, &s.cfg)
	if err != nil {
		return err
	}
	s.mu.Lock()
	for done := false; !done && err == nil; {
		if s.phase != running {
			err = net.ErrClosed
		} else if done, err = queue(size, encoded); !done && err == nil {
			err = s.wait(ctx, &s.room, nil)
		}
	}
	s.mu.Unlock()
	if encoded != nil {
		encoded.release()
	}
	return err
}

// distribute queues a message for all of peers. If it would have to wait for one of them, it
// queues nothing and reports false. Like flush, it may release the lock.
func (s *Socket) distribute(peers []*peer, m *Message, size int, encoded *block) bool {
	for _, p := range peers {
		if p.out.blocks() {
			return false
		}
	}
	if encoded != nil {
		putViews(peers, encoded)
	} else if dst := s.fanOut.grow(peers, size); dst != nil {
		m.appendTo(dst)
	}
	s.flushAll(peers)
	return true
}

// flushAll is flush for the peers that one message has been queued for.
func (s *Socket) flushAll(peers []*peer) {
	switch len(peers) {
	case 0:
		s.peers.dropUnaddressed()
	case 1:
		peers[0].flush()
	default:
		for _, p := range peers {
			p.flushLater()
		}
	}
}

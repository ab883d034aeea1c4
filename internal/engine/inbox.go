package engine

import (
	"context"
	"errors"
	"net"

	"github.com/skeinmq/skein/internal/zmtp"
)

// receive queues messages for the application. It is the default of role.receive.
func (s *Socket) receive(p *peer, b *block) {
	if s.phase == draining && (p.in.blocks() || s.unread >= s.maxUnread()) {
		p.refuse(b, &p.in.count.Dropped.Closed)
	} else {
		s.enqueue(p, b)
	}
}

func (s *Socket) enqueue(p *peer, b *block) {
	before := p.in.cost()
	p.in.putAll(b)
	s.unread += p.in.cost() - before
	s.offer(p)
}

// refuse drops a block of p's messages, and counts them under reason.
func (p *peer) refuse(b *block, reason *uint64) {
	p.in.count.Accepted += uint64(b.msgs)
	*reason += uint64(b.msgs)
	b.release()
}

// offer gives p a turn in the inbox if it has unread messages, and wakes a
// receiver for each.
func (s *Socket) offer(p *peer) {
	if p.in.msgs == 0 {
		return
	}
	if !p.inInbox && !s.inArrivalOrder {
		p.inInbox = true
		s.inbox.push(p)
	}
	s.wake(&s.arrivals, p.in.msgs)
	s.signalReadable()
}

// Recv receives the next message, taking peers in turn.
func (s *Socket) Recv(ctx context.Context, to Sink) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	if !s.takeQuickly(to) {
		err = s.awaitMessage(ctx, to)
	}
	s.mu.Unlock()
	return err
}

var errEmptyBatch = errors.New("the batch has no room for a message: make it with a length, not only a capacity")

// RecvBatch waits for a message, and receives it with those that wait behind it,
// as many as the batch holds. It returns their number.
func (s *Socket) RecvBatch(ctx context.Context, batch Batch) (n int, err error) {
	limit := len(batch.Msgs) + len(batch.Loans)
	if limit == 0 {
		return 0, errEmptyBatch
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.awaitMessage(ctx, batch.sink(0)); err != nil {
		return 0, err
	}
	for n = 1; n < limit && s.inbox.n > 0; {
		if to := batch.sink(n); s.takeQuickly(to) || s.take(s.inbox.at(0), to) {
			n++
		}
	}
	return n, nil
}

// awaitMessage receives a message, and waits for one if it must.
func (s *Socket) awaitMessage(ctx context.Context, to Sink) error {
	for {
		p, err := s.nextSender(ctx)
		if err != nil || s.take(p, to) {
			return err
		}
	}
}

// take receives the first message of p, which is first in the inbox. If that is
// unwanted, it drops it and reports false.
func (s *Socket) take(p *peer, to Sink) bool {
	s.frames = s.frames[:0]
	if p.identity != nil {
		s.frames = append(s.frames, p.identity)
	}
	size := s.peek(p)
	if s.filter != nil && !s.filter.matches(s.frames[0]) {
		s.skip(p, size)
		return false
	}
	p.deliver(to, s.frames, size)
	return true
}

// nextSender waits for a message, and returns the peer whose turn it is.
func (s *Socket) nextSender(ctx context.Context) (*peer, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for s.inbox.n == 0 {
		if s.phase == closed {
			return nil, net.ErrClosed
		}
		if err := s.awaitInput(ctx, &s.arrivals); err != nil {
			return nil, err
		}
	}
	return s.inbox.at(0), nil
}

// peek appends the frames of p's first message to s.frames, and returns its
// encoded size.
func (s *Socket) peek(p *peer) (size int) {
	s.frames, size = zmtp.NextMessage(s.frames, p.in.head.bytes())
	return size
}

// skip drops the message that was peeked at as unwanted.
func (s *Socket) skip(p *peer, size int) {
	p.in.count.Dropped.Unwanted++
	clear(s.frames)
	s.consume(p, size)
}

// consume removes the first message of p, which is first in the inbox.
func (s *Socket) consume(p *peer, size int) {
	before := p.in.cost()
	p.in.remove(size)
	s.unread += p.in.cost() - before
	if p.in.msgs > 0 && !s.inArrivalOrder {
		s.inbox.rotate()
	} else {
		s.inbox.pop()
		p.inInbox = false
	}
	if s.caughtUp = s.inbox.n == 0; s.caughtUp && s.cork.answering {
		s.endAnswering()
	}
	if eased := p.in.eased(); p.paused && (eased || p.in.msgs == 0) {
		p.nudge()
	}
	if p.state == peerGone && p.in.msgs == 0 {
		s.forget(p)
	}
	if s.throttled {
		s.unthrottle()
	}
}

// Readable returns a channel that is closed once a message waits, or the
// socket has closed.
func (s *Socket) Readable() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.readableWhen(s.inbox.n > 0)
}

func (s *Socket) readableWhen(ready bool) <-chan struct{} {
	if s.readable == nil {
		s.readable = make(chan struct{})
	}
	readable := s.readable
	if ready || s.phase == closed {
		s.signalReadable()
		return readable
	}
	s.uncorkLater()
	if s.sole != nil && s.sole.turn == openTurn {
		s.sole.recall()
	}
	return readable
}

func (s *Socket) signalReadable() {
	if s.readable != nil {
		close(s.readable)
		s.readable = nil
	}
}

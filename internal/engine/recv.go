package engine

import (
	"context"
	"errors"
	"net"
)

// Recv receives the next message. It takes from the peers in round robin.
func (s *Socket) Recv(ctx context.Context, to Sink) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	if !s.inbox.takeQuickly(to) {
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
	for n = 1; n < limit && !s.inbox.empty(); {
		if to := batch.sink(n); s.inbox.takeQuickly(to) || s.inbox.take(to) {
			n++
		}
	}
	return n, nil
}

// awaitMessage receives a message, and waits for one if it must.
func (s *Socket) awaitMessage(ctx context.Context, to Sink) error {
	for {
		if err := s.awaitInbox(ctx); err != nil || s.inbox.take(to) {
			return err
		}
	}
}

// awaitInbox waits until the inbox has a message.
func (s *Socket) awaitInbox(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for s.inbox.empty() {
		if s.phase == closed {
			return net.ErrClosed
		}
		if err := s.awaitInput(ctx, &s.inbox.arrivals); err != nil {
			return err
		}
	}
	return nil
}

// awaitInput waits until a message may have arrived for the callers that wait on list. It may
// read the connection itself. As after wait, a caller that gets nil must check again.
func (s *Socket) awaitInput(ctx context.Context, list *waitList) error {
	if s.cork.corked.n > 0 && s.inbox.empty() {
		s.cork.release()
		return nil
	}
	if p := s.peers.sole; p != nil && p.readOwner == nextCallerReads {
		if ctx != NoWait && p.in.msgs == 0 && !p.readDone && p.mayRead() {
			return p.readAsCaller(ctx)
		}
		p.takeBackReading()
	}
	return s.wait(ctx, list, &s.inbox.receivers)
}

// Readable returns a channel that is closed once a message waits, or the
// socket has closed.
func (s *Socket) Readable() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.readableWhen(!s.inbox.empty())
}

func (s *Socket) readableWhen(ready bool) <-chan struct{} {
	if s.inbox.readable == nil {
		s.inbox.readable = make(chan struct{})
	}
	readable := s.inbox.readable
	if ready || s.phase == closed {
		s.inbox.signalReadable()
		return readable
	}
	s.cork.releaseLater()
	s.peers.ensureReader()
	return readable
}

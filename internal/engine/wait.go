package engine

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/skeinmq/skein/socket"
)

// NoWait is a context under which a call returns socket.ErrWouldBlock in place
// of waiting.
var NoWait context.Context = noWait{context.Background()}

type noWait struct{ context.Context }

// A waitList is a condition variable on Socket.mu whose waits a context can end.
type waitList struct{ ring[*waiter] }

type waiter struct {
	woken chan struct{}
	// input marks a caller that waits for a message; see Socket.receivers.
	input bool
}

// wait releases the lock until list is woken or ctx ends. A caller that gets
// nil must look again, and check whether the socket has closed.
func (s *Socket) wait(ctx context.Context, list *waitList, input bool) error {
	if ctx == NoWait {
		return socket.ErrWouldBlock
	}
	if s.spare.n == 0 {
		s.spare.push(&waiter{woken: make(chan struct{}, 1)})
	}
	w := s.spare.pop()
	if w.input = input; input {
		s.receivers++
	}
	list.push(w)

	s.mu.Unlock()
	woken := false
	select {
	case <-w.woken:
		woken = true
	case <-ctx.Done():
	}
	s.mu.Lock()

	s.spare.push(w)
	switch {
	case woken:
	case list.remove(w):
		if input {
			s.receivers--
		}
		return s.explain(ctx.Err())
	default:
		// Woken as the context ended. Act on it, or the wake-up is lost to the
		// other waiters.
		<-w.woken
	}
	return nil
}

// wake wakes the n callers that have waited longest on list.
func (s *Socket) wake(list *waitList, n int) {
	for range min(n, list.n) {
		w := list.pop()
		if w.input {
			s.receivers--
		}
		w.woken <- struct{}{}
	}
}

func (s *Socket) wakeAll(list *waitList) { s.wake(list, list.n) }

// explain adds to the error of an abandoned wait why the socket has no peer,
// which is usually the real cause.
func (s *Socket) explain(err error) error {
	if s.connected > 0 || s.lastFailure == nil {
		return err
	}
	if errors.Is(s.lastFailure, socket.ErrRejected) || errors.Is(s.lastFailure, socket.ErrIncompatible) {
		return fmt.Errorf("%w, with no peer connected: %w", err, s.lastFailure)
	}
	// Other causes are not wrapped: a net.ErrClosed would pass for the socket's own.
	return fmt.Errorf("%w, with no peer connected: %s", err, s.lastFailure.Error())
}

// await waits on Socket.changed until done reports true.
func (s *Socket) await(ctx context.Context, done func() bool) error {
	for s.phase != closed {
		if done() {
			return nil
		}
		if err := s.wait(ctx, &s.changed, false); err != nil {
			return err
		}
	}
	return net.ErrClosed
}

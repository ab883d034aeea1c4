package engine

import (
	"context"
	"net"
	"runtime"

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
	count *int // a count of sleepers that includes this one, or nil
}

func (w *waiter) uncount() {
	if w.count != nil {
		*w.count--
	}
}

// wait releases the lock until list is woken or ctx ends. A caller that gets nil must check
// its condition again, and whether the socket has closed. Unless count is nil, *count is one
// higher for as long as the caller sleeps.
func (s *Socket) wait(ctx context.Context, list *waitList, count *int) error {
	if ctx == NoWait {
		return socket.ErrWouldBlock
	}
	if s.spare.n == 0 {
		s.spare.push(&waiter{woken: make(chan struct{}, 1)})
	}
	w := s.spare.pop()
	w.count = count
	if count != nil {
		*count++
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
		w.uncount()
		return s.peers.explain(ctx.Err())
	default:
		// The caller was woken just as its context ended. It must act on the wake-up, which no
		// other waiter will get.
		<-w.woken
	}
	return nil
}

// wake wakes the n callers that have waited longest.
func (l *waitList) wake(n int) {
	for range min(n, l.n) {
		w := l.pop()
		w.uncount()
		w.woken <- struct{}{}
	}
}

func (l *waitList) wakeAll() { l.wake(l.n) }

// await waits on Socket.changed until done reports true.
func (s *Socket) await(ctx context.Context, done func() bool) error {
	for s.phase != closed {
		if done() {
			return nil
		}
		if err := s.wait(ctx, &s.changed, nil); err != nil {
			return err
		}
	}
	return net.ErrClosed
}

// yieldLock releases the lock, lets other goroutines run, and takes it again.
func (s *Socket) yieldLock() {
	s.mu.Unlock()
	runtime.Gosched()
	s.mu.Lock()
}

package jms

import (
	"container/list"
	"context"
)

// A signal is a queue of the calls that wait for a change. The client's lock guards it.
type signal struct {
	asleep list.List // of chan struct{}, the longest wait first
	awake  int       // calls that have been woken, and have yet to get the lock
}

// raise wakes every call.
func (s *signal) raise() { s.wake(s.awake + s.asleep.Len()) }

// wake wakes calls until count are awake. It is for a change that only count calls can use. Waking
// the rest too would make the change's cost grow with the number of waiting calls.
func (s *signal) wake(count int) {
	for s.awake < count && s.asleep.Len() > 0 {
		close(s.asleep.Remove(s.asleep.Front()).(chan struct{}))
		s.awake++
	}
}

// await waits until ready returns true. It calls ready each time that s wakes it. It is called with
// mu held, and releases mu while it waits.
//
// It calls ready before it checks ctx. So a call that is woken just as its context ends still uses
// the change that it was woken for, and that change is not lost to the other calls.
func (cl *client) await(ctx context.Context, s *signal, ready func() bool) error {
	for {
		if err := cl.Err(); err != nil || ready() {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		woken := make(chan struct{})
		place := s.asleep.PushBack(woken)
		cl.mu.Unlock()
		select {
		case <-woken:
		case <-ctx.Done():
		case <-cl.ctx.Done():
		}
		cl.mu.Lock()
		select {
		case <-woken:
			s.awake--
		default:
			s.asleep.Remove(place)
		}
	}
}

// A broadcast reports a change by closing a channel, for callers that wait without the client's
// lock. It costs nothing while nobody waits.
type broadcast struct{ c chan struct{} }

func (b *broadcast) next() <-chan struct{} {
	if b.c == nil {
		b.c = make(chan struct{})
	}
	return b.c
}

func (b *broadcast) raise() {
	if b.c != nil {
		close(b.c)
		b.c = nil
	}
}

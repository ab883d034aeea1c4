package jms

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// callbackWindow is how many callbacks may be queued before a new send with a callback has to
	// wait. Sends that are already under way still add their callbacks; the routes bound those.
	callbackWindow = 4096
	// maxCallbacks is how many callbacks may be queued before a send from a callback fails. Such a
	// send cannot wait for the queue, which is waiting for it.
	maxCallbacks = 16 * callbackWindow
)

// A callbackQueue calls the user's functions one at a time, in order, with no lock held.
// It has a goroutine only while it has calls to make. The client's lock guards it.
type callbackQueue struct {
	client   *client
	waiting  []func(context.Context)
	running  bool
	room     signal
	progress broadcast // a call has returned
}

// awaitRoom waits until a send may add to q.
func (q *callbackQueue) awaitRoom(ctx context.Context) error {
	switch {
	case len(q.waiting) < callbackWindow:
		return nil
	case ctx.Value(q) == nil:
		err := q.client.await(ctx, &q.room, func() bool { return len(q.waiting) < callbackWindow })
		if err != nil && q.client.Err() == nil {
			err = fmt.Errorf("%w: %w", wire.Full.Errorf("the callbacks of earlier sends are not keeping up"), err)
		}
		return err
	case len(q.waiting) >= maxCallbacks:
		return wire.Full.Errorf("%d callbacks are waiting for the one that made this send", len(q.waiting))
	}
	return nil
}

func (q *callbackQueue) add(f func(context.Context)) {
	q.waiting = append(q.waiting, f)
	if !q.running {
		q.running = true
		go q.run()
	}
}

func (q *callbackQueue) run() {
	ctx := context.WithValue(q.client.ctx, q, true) // awaitRoom recognises a callback's own send by this
	emptied := false
	defer func() {
		if !emptied { // a callback has called runtime.Goexit, as a test's FailNow does
			go q.run()
		}
	}()
	for f := q.next(); f != nil; f = q.next() {
		q.call(ctx, f)
	}
	emptied = true
}

// next returns the next function, or nil if the goroutine is to end.
func (q *callbackQueue) next() func(context.Context) {
	q.client.mu.Lock()
	defer q.client.mu.Unlock()
	q.progress.raise()
	if len(q.waiting) == 0 {
		q.waiting, q.running = nil, false
		return nil
	}
	f := q.waiting[0]
	q.waiting[0] = nil
	q.waiting = q.waiting[1:]
	if len(q.waiting) <= callbackWindow/2 { // waking senders at the first free place would cost a wake-up for each callback
		q.room.raise()
	}
	return f
}

func (q *callbackQueue) call(ctx context.Context, f func(context.Context)) {
	defer func() {
		if p := recover(); p != nil {
			q.client.log.Error("a send's callback panicked", "cause", fmt.Sprint(p), "stack", string(debug.Stack()))
		}
	}()
	f(ctx)
}

// wait waits for q's calls as long as they keep returning. It gives up on a call that takes longer
// than gracePeriod, since that call may be waiting for the node to close. It is called with no lock
// held.
func (q *callbackQueue) wait() {
	for {
		q.client.mu.Lock()
		running, returned := q.running, q.progress.next()
		q.client.mu.Unlock()
		if !running {
			return
		}
		select {
		case <-returned:
		case <-time.After(gracePeriod):
			return
		}
	}
}

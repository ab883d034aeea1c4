package jms

import (
	"context"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Receipt is the outcome of a SendAsync, once there is one.
type Receipt struct {
	key   wire.Key
	route *route
	done  chan struct{}
	err   error
	// repeats has the index of each payload that its home reported as a repeat.
	repeats []int
	// refusal is why a home skipped a remote client's message. unrouted has the indexes of the
	// payloads that a home left out of a commit.
	refusal  error
	unrouted []int

	payloads [][]byte
	size     int
	acks     []wire.Held // of a commit
	// sendStream is set while a home may have the message.
	sendStream *sendStream
	// abandoned says that nobody waits for the message, so it is not worth another try.
	abandoned bool
	then      func(error)
}

// ID returns the message's id.
func (r *Receipt) ID() string { return r.key.ID }

// Repeat reports whether the destination's DedupWindow had the message's ID already, so that the
// home did not store the message again. It is false until the send has succeeded.
func (r *Receipt) Repeat() bool {
	select {
	case <-r.done:
		return r.err == nil && len(r.repeats) > 0
	default:
		return false
	}
}

// Done returns a channel that is closed when Wait would no longer wait.
func (r *Receipt) Done() <-chan struct{} { return r.done }

// Wait returns what Send would have returned. If ctx ends first, the message is withdrawn unless a
// home may have it, in which case the error is an [ErrOutcomeUnknown].
func (r *Receipt) Wait(ctx context.Context) error { return r.wait(ctx, true) }

func (r *Receipt) wait(ctx context.Context, abandon bool) error {
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
	}
	cl := r.route.client
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if s := r.sendStream; s != nil {
		if abandon {
			r.abandon()
		}
		if why := r.route.client.replicaSetErr(s.home); why != nil {
			return fmt.Errorf("%w: %w: %w", ErrOutcomeUnknown, why, ctx.Err())
		}
		return fmt.Errorf("%w: node %s has not confirmed: %w", ErrOutcomeUnknown, s.home, ctx.Err())
	}
	r.withdraw(r.route.explain(ctx.Err(), r.key))
	return r.err
}

// withdraw fails r if it is still waiting on its route. It does nothing if a home may have the
// message.
func (r *Receipt) withdraw(cause error) {
	if i := slices.Index(r.route.waiting, r); i >= 0 {
		r.route.waiting = slices.Delete(r.route.waiting, i, i+1)
		r.route.bytes -= r.size
		r.finish(cause)
		r.route.forgetRefusal()
		r.route.flush()
	}
}

// abandon gives up on a message, which a home may have.
func (r *Receipt) abandon() {
	r.abandoned = true
	if s := r.sendStream; s == nil {
		r.withdraw(context.Canceled)
	} else if s.conn == nil && s.abandoned() {
		s.fail(linkLost(s.home))
	}
}

// note records a home's report that it has not stored one of r's payloads.
func (r *Receipt) note(report wire.Repeat) {
	add := func(indexes []int) []int {
		if last := len(indexes) - 1; report.Index >= 0 && report.Index < len(r.payloads) && (last < 0 || indexes[last] < report.Index) {
			return append(indexes, report.Index)
		}
		return indexes
	}
	switch {
	case report.Refusal == nil:
		r.repeats = add(r.repeats)
	case r.route.commit != "":
		r.unrouted = add(r.unrouted)
	default:
		r.refusal = report.Refusal
	}
}

// whenDone arranges for f to run once there is an outcome, with the client's lock held, and after
// any function that whenDone was given earlier.
func (r *Receipt) whenDone(f func(error)) {
	select {
	case <-r.done:
		f(r.err)
		return
	default:
	}
	if earlier := r.then; earlier != nil {
		r.then = func(err error) {
			earlier(err)
			f(err)
		}
	} else {
		r.then = f
	}
}

// finish gives r its outcome.
func (r *Receipt) finish(err error) {
	r.err, r.payloads, r.sendStream = err, nil, nil
	if r.then != nil {
		r.then(err)
	}
	close(r.done)
}

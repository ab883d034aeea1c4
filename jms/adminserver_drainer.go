package jms

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// drainShare is how long a drain works on one queue before it goes on to the next.
	drainShare = time.Second
	// drainCallTimeout is how long a drain waits for another home's answer.
	drainCallTimeout = 20 * time.Second
)

// A drainer moves the messages of a draining node to other homes. Its goroutine runs for as long as
// the drain lasts.
type drainer struct {
	*lifetime
	home   *home.Home
	client *client

	mu sync.Mutex
	// starts counts the calls of start since the goroutine began, and is zero if there is no
	// goroutine.
	starts int
	// failures says, by queue, why the last attempt left messages behind.
	failures map[string]string
	// confirmed has the result of each check so far: whether another home has the subscription or
	// binding.
	confirmed map[drainCheck]bool
}

// A drainCheck names something that another home should have: a subscription's queue, or a binding
// of a destination.
type drainCheck struct{ destination, binding string }

func drainCheckOf(job *home.DrainJob) drainCheck {
	return drainCheck{job.Destination, job.Target.Binding}
}

// start starts the goroutine unless it is running, and has all checks of the other homes made
// again.
func (d *drainer) start() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.starts++
	d.confirmed = map[drainCheck]bool{}
	if d.starts == 1 {
		d.failures = map[string]string{}
		d.running.Go(d.run)
	}
}

func (d *drainer) run() {
	for round := 0; ; round++ {
		d.mu.Lock()
		starts := d.starts
		d.mu.Unlock()
		jobs, _, err := d.home.ReviewDrain()
		if (err != nil || d.Err() != nil) && d.finish(starts) {
			return
		}
		var moved int64
		for i := range jobs {
			if i > 0 && jobs[i-1].Keyed && !jobs[i].Keyed && moved > 0 {
				break // keyed jobs come first, since senders wait for them
			}
			switch job := &jobs[i]; job.Task {
			case home.MoveMessages:
				count, failure := d.moveSome(job, round, drainShare)
				moved += count
				d.recordFailure(job.Destination, failure)
			case home.CopyIDs:
				d.recordFailure(job.Destination, d.copyIDs(job))
			case home.VerifyDeclared:
				d.confirm(job)
			}
		}
		if moved == 0 {
			_ = grace.Sleep(d.ctx, drainPoll) // the next round finds that the node has stopped
		}
	}
}

// finish reports whether the goroutine may end. It may not if start has been called since the
// goroutine read starts, because another drain may have begun.
func (d *drainer) finish(starts int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.starts == starts {
		d.starts = 0
	}
	return d.starts == 0
}

var errHeld = errors.New("consumers hold these, or their dead-letter queue is full")

// moveSome moves some of a queue's messages to the queue's other homes, round robin. It returns how
// many it moved, and why it could not go on.
//
// Each call searches the queue from its start. So the call's share of time begins only when the
// first message moves, and is never shorter than the search for that message.
func (d *drainer) moveSome(job *home.DrainJob, round int, share time.Duration) (moved int64, failure error) {
	job.Target.SetsUser = d.client.access.setsUser
	m := newMover(d.client.ownAdmin(), job.Destination, job.Target)
	defer m.end(d.ctx)
	homes := slices.DeleteFunc(job.Homes, func(home string) bool {
		if job.AwaitsCount { // the home must be asked about the last batch, even if it takes no more
			return false
		}
		err := d.callIfLinked(home, m.probe)
		if err != nil {
			failure = err
		}
		return err != nil
	})
	if job.Keyed {
		homes = homes[:min(1, len(homes))]
	}
	began, until := time.Now(), time.Time{}
	for ; len(homes) > 0 && (m.moved == 0 || time.Now().Before(until)); round++ {
		i, before := round%len(homes), m.moved
		failure = d.callIfLinked(homes[i], m.step)
		if before == 0 {
			until = time.Now().Add(max(share, time.Since(began)))
		}
		switch {
		case errors.Is(failure, ErrOutcomeUnknown): // no other batch can leave until this one's outcome is known
			return m.moved, failure
		case failure != nil:
			homes = slices.Delete(homes, i, i+1)
		case m.finished && m.left > 0:
			return m.moved, errHeld
		case m.finished:
			return m.moved, nil
		}
	}
	return m.moved, failure
}

// copyIDs copies the ids in a dedup window to the home that takes the window over.
func (d *drainer) copyIDs(job *home.DrainJob) error {
	for successor := job.Homes[0]; ; {
		ids, copied := d.home.NextIDs(job.Destination, successor)
		if len(ids) == 0 {
			return nil
		}
		if err := d.callIfLinked(successor, func(ctx context.Context, successor string) error {
			_, err := d.client.call(ctx, successor, wire.Op{Kind: wire.MoveIn, Destination: job.Destination, Move: &wire.MoveOp{IDs: ids}, Needs: needsMoves})
			return err
		}); err != nil {
			return err
		}
		copied()
	}
}

// confirm asks the other homes whether they have a job's subscription or binding, unless it has
// asked already.
func (d *drainer) confirm(job *home.DrainJob) {
	d.mu.Lock()
	confirmed := d.confirmed // an answer must not count for a later start
	_, asked := confirmed[drainCheckOf(job)]
	d.mu.Unlock()
	if asked {
		return
	}
	m := newMover(d.client.ownAdmin(), job.Destination, job.Target)
	found := slices.ContainsFunc(job.Homes, func(home string) bool { return d.callIfLinked(home, m.probe) == nil })
	d.mu.Lock()
	defer d.mu.Unlock()
	confirmed[drainCheckOf(job)] = found
}

// callIfLinked runs call for a home, with a timeout. It fails at once if that home is not linked.
func (d *drainer) callIfLinked(home string, call func(context.Context, string) error) error {
	if !d.client.isLinked(home) {
		return wire.NotFound.Errorf("these must go to node %s, which is not linked: start it or, if it is gone for good, undrain and drain again", home)
	}
	ctx, cancel := context.WithTimeout(d.ctx, drainCallTimeout)
	defer cancel()
	return call(ctx, home)
}

func (d *drainer) recordFailure(queue string, failure error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if failure == nil {
		delete(d.failures, queue)
	} else {
		d.failures[queue] = wire.Printable(failure.Error())
	}
}

// complete adds what the drainer knows to the status that the home returned together with jobs.
func (d *drainer) complete(status *wire.DrainStatus, jobs []home.DrainJob) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range status.Pending {
		if w := &status.Pending[i]; w.Reason == "" {
			w.Reason = d.failures[w.Destination]
		}
	}
	for i := range jobs {
		switch found, asked := d.confirmed[drainCheckOf(&jobs[i])]; {
		case jobs[i].Task != home.VerifyDeclared || found:
		case !asked:
			status.Done = false
		case len(status.Warnings) < wire.MaxDrainEntries:
			status.Warnings = append(status.Warnings, "no other linked home has "+jobs[i].What+", which misses what is sent from now on: declare it at one")
		}
	}
}

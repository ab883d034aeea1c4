// Package durable fills a durable queue in a second process, and checks it by
// draining it. The same code drives Skein and whatever it is compared with.
//
// Of Skein it imports codec, jms and the package child.
package durable

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/bench/internal/child"
)

const (
	// Size is the bytes in a message's body.
	Size = 1 << 10
	// MaxCount bounds the messages of a run, and so the disk that it takes.
	MaxCount = 5_000_000

	// stallLimit is how long a queue may make no progress before the run fails.
	stallLimit = 30 * time.Second
)

// A Queue is a client of an empty queue.
type Queue interface {
	// Send starts a send. It may keep body until confirm has returned.
	Send(ctx context.Context, body []byte) (confirm func(context.Context) error, err error)
	// Receive waits for the next message. No Send follows it.
	Receive(ctx context.Context) ([]byte, error)
	// Exhausted reports whether every message has been received.
	Exhausted(ctx context.Context) (bool, error)
	Close() error
}

// A System is a server of one queue, and its client.
type System struct {
	// Command starts the server, as [child.Run] requires. It gets a directory
	// as one more argument.
	Command []string
	// Dial returns once the queue at addr is ready for messages.
	Dial func(ctx context.Context, addr string) (Queue, error)
}

// A Workload ends at its Duration or its Count, whichever comes first.
type Workload struct {
	InFlight int
	Duration time.Duration
	Count    int64
}

// Result is how long it took to send some messages, and then to receive them.
type Result struct {
	Messages      int64
	Send, Receive time.Duration
}

// Measure runs w on a new server, whose files are under parent until it returns.
func (s System) Measure(ctx context.Context, parent string, w Workload) (res Result, err error) {
	dir, err := os.MkdirTemp(parent, "skein-bench-")
	if err != nil {
		return res, err
	}
	var server sync.WaitGroup
	ctx, abort := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(stallLimit, func() { abort(fmt.Errorf("no progress for %v", stallLimit)) })
	defer func() {
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
		watchdog.Stop()
		abort(nil)
		server.Wait()
		err = errors.Join(err, os.RemoveAll(dir))
	}()

	bound := make(chan string, 1)
	server.Go(func() {
		abort(child.Run(ctx, append(slices.Clip(s.Command), dir), func(addr string) { bound <- addr }))
	})
	select {
	case <-ctx.Done():
		return res, ctx.Err()
	case addr := <-bound:
		q, err := s.Dial(ctx, addr)
		if err != nil {
			return res, err
		}
		res, err = w.run(ctx, q, func() { watchdog.Reset(stallLimit) })
		return res, errors.Join(err, q.Close())
	}
}

func (w Workload) run(ctx context.Context, q Queue, progress func()) (res Result, err error) {
	start := time.Now()
	if res.Messages, err = w.fill(ctx, q, progress); err != nil {
		return res, fmt.Errorf("send: %w", err)
	}
	res.Send, start = time.Since(start), time.Now()
	if err := drain(ctx, q, res.Messages, progress); err != nil {
		return res, err
	}
	res.Receive = time.Since(start)
	exhausted, err := q.Exhausted(ctx)
	if err == nil && !exhausted {
		err = fmt.Errorf("the queue held more than the %d messages sent", res.Messages)
	}
	return res, err
}

// Bodies returns the stream that every run's messages are cut from. No two are
// alike, so a store cannot compress them, and one out of place is noticed.
func Bodies() *rand.ChaCha8 { return rand.NewChaCha8([32]byte{}) }

// fill returns how many messages it sent, once all are confirmed.
func (w Workload) fill(ctx context.Context, q Queue, progress func()) (sent int64, err error) {
	window := make([]struct {
		body    [Size]byte
		confirm func(context.Context) error
	}, w.InFlight)
	source, start := Bodies(), time.Now()
	for i, confirmed := 0, int64(0); sent == 0 || confirmed < sent; i = (i + 1) % len(window) {
		slot := &window[i]
		if slot.confirm != nil {
			if err := slot.confirm(ctx); err != nil {
				return sent, err
			}
			slot.confirm = nil
			confirmed++
			progress()
		}
		if sent == 0 || sent < cmp.Or(w.Count, MaxCount) && time.Since(start) < w.Duration {
			_, _ = source.Read(slot.body[:]) // it cannot fail
			if slot.confirm, err = q.Send(ctx, slot.body[:]); err != nil {
				return sent, err
			}
			sent++
		}
	}
	return sent, nil
}

func drain(ctx context.Context, q Queue, count int64, progress func()) error {
	source, want := Bodies(), make([]byte, Size)
	for i := range count {
		got, err := q.Receive(ctx)
		if err != nil {
			return fmt.Errorf("receive message %d of %d: %w", i+1, count, err)
		}
		_, _ = source.Read(want) // it cannot fail
		if !bytes.Equal(got, want) {
			return fmt.Errorf("message %d of %d is not the one that was sent", i+1, count)
		}
		progress()
	}
	return nil
}

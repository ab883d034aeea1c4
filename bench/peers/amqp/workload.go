package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"runtime"
	"sync"
	"time"
)

const (
	// extraTime is how long a step may take beyond its duration.
	extraTime = 2 * time.Minute
	// maxBacklog keeps a queue with no consumer within the 256 MiB that a node allows one in memory.
	maxBacklog = 150_000
)

// A workload has pairs of a publisher and a consumer, with a queue for each pair. If apart,
// the consumer starts when the publisher has finished.
type workload struct {
	persistent bool
	pairs      int
	apart      bool
}

var workloads = []workload{
	{true, 1, false}, {true, 4, false}, {true, 1, true},
	{false, 1, false}, {false, 4, false}, {false, 1, true},
}

// A cell is one row on one server. A workload that is apart has two rows.
type cell struct {
	workload
	consuming bool
	server    string
}

// A sample is what one run of a cell found. The CPU times are in microseconds a message.
type sample struct{ rate, serverCPU, clientCPU float64 }

type results struct {
	samples       map[cell][]sample // round by round
	fresh, idle   int64             // the node's resident bytes
	rabbitVersion string
}

type pair struct {
	publisher, consumer *client
	total               chan int // gets how many messages were published
}

// run adds a sample to each of the workload's rows.
func (w workload) run(ctx context.Context, s *server, duration time.Duration, found *results) error {
	ctx, closeAll := context.WithTimeoutCause(ctx, duration+extraTime, fmt.Errorf("the run is not over after %v", duration+extraTime))
	defer closeAll()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	pairs := make([]pair, w.pairs)
	for i := range pairs {
		queue := fmt.Sprint("bench.", i)
		publisher, publisherErr := s.open(ctx, queue, w.persistent)
		consumer, consumerErr := s.open(ctx, queue, w.persistent)
		if err := cmp.Or(publisherErr, consumerErr); err != nil {
			return err
		}
		pairs[i] = pair{publisher, consumer, make(chan int, 1)}
	}

	publish := func(p pair) error {
		defer func() { p.total <- p.publisher.published }()
		if !w.apart {
			return p.publisher.publish(ctx, duration, math.MaxInt)
		}
		if err := p.publisher.publish(ctx, duration, maxBacklog); err != nil {
			return err
		}
		return p.publisher.awaitStored(ctx)
	}
	consume := func(p pair) error { return p.consumer.consume(p.total) }
	steps := [][]func(pair) error{{publish, consume}}
	if w.apart {
		steps = [][]func(pair) error{{publish}, {consume}}
	}
	for i, tasks := range steps {
		got, err := timeStep(ctx, abort, s, pairs, tasks)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		c := cell{w, i > 0, s.name}
		found.samples[c] = append(found.samples[c], got)
	}

	for _, p := range pairs {
		if err := p.consumer.remove(0); err != nil {
			return err
		}
	}
	_, err := s.quiet(ctx)
	return err
}

// timeStep runs each task for each pair, all at once, and times them to the end of the last.
// One that fails ends ctx, and so the connections of the others.
func timeStep(ctx context.Context, abort context.CancelCauseFunc, s *server, pairs []pair, tasks []func(pair) error) (sample, error) {
	runtime.GC() // no run should pay for the garbage of the one before
	serverBefore, serverErr := s.quiet(ctx)
	clientBefore, _, clientErr := usage(os.Getpid())
	if err := cmp.Or(serverErr, clientErr); err != nil {
		return sample{}, err
	}
	var running sync.WaitGroup
	start := time.Now()
	for _, p := range pairs {
		for _, task := range tasks {
			running.Go(func() {
				if err := task(p); err != nil {
					abort(err)
				}
			})
		}
	}
	running.Wait()
	took := time.Since(start)
	clientAfter, _, clientErr := usage(os.Getpid())
	serverAfter, serverErr := s.quiet(ctx)

	var messages float64
	for _, p := range pairs {
		messages += float64(p.publisher.published)
	}
	each := func(cpu time.Duration) float64 { return float64(cpu.Microseconds()) / messages }
	return sample{messages / took.Seconds(), each(serverAfter - serverBefore), each(clientAfter - clientBefore)}, cmp.Or(context.Cause(ctx), serverErr, clientErr)
}

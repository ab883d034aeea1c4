package driver

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skeinmq/skein/bench/internal/workload"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func newPusher(w workload.Workload) (binder, func(context.Context) error) {
	push := pattern.NewPush(socket.Config{})
	return push, func(ctx context.Context) error {
		if err := push.WaitPeers(ctx, 1); err != nil {
			return err
		}
		return stream(ctx, w, push)
	}
}

func measurePull(ctx context.Context, w workload.Workload, addr string, p *watchdog) (workload.Result, error) {
	pull := pattern.NewPull(socket.Config{})
	defer pull.Close()
	if err := pull.Connect(addr); err != nil {
		return workload.Result{}, err
	}
	return receiveAll(ctx, newConsumer(w, pull, p))
}

// newPublisher uses an XPUB, which can count its subscriptions, and makes it
// wait for a full subscriber: a rate that includes drops would mean nothing.
func newPublisher(w workload.Workload) (binder, func(context.Context) error) {
	pub := pattern.NewXPub(socket.Config{Overflow: socket.Wait, Report: socket.ReportAll})
	return pub, func(ctx context.Context) error {
		for range w.Subscribers {
			if _, err := pub.Recv(ctx); err != nil {
				return err
			}
		}
		return stream(ctx, w, pub)
	}
}

func measureSubs(ctx context.Context, w workload.Workload, addr string, p *watchdog) (workload.Result, error) {
	consumers := make([]*consumer, w.Subscribers)
	for i := range consumers {
		sub := pattern.NewSub(socket.Config{})
		defer sub.Close()
		if err := sub.Subscribe(""); err != nil {
			return workload.Result{}, err
		}
		if err := sub.Connect(addr); err != nil {
			return workload.Result{}, err
		}
		consumers[i] = newConsumer(w, sub, p)
	}
	return receiveAll(ctx, consumers...)
}

func stream(ctx context.Context, w workload.Workload, sock sender) error {
	out := startProducer(w, sock)
	defer out.stop()
	return out.sendAll(ctx)
}

// receiveAll times the consumers from the first message at any of them to the last
// marker. A marker is as large as a message, and is counted in place of the
// first, which came before the clock started.
func receiveAll(ctx context.Context, consumers ...*consumer) (workload.Result, error) {
	starts := make([]time.Time, len(consumers))
	g, ctx := errgroup.WithContext(ctx)
	for i, in := range consumers {
		g.Go(func() error {
			end, err := in.recv(ctx)
			starts[i] = time.Now()
			for !end && err == nil {
				end, err = in.recv(ctx)
			}
			return err
		})
	}
	err := g.Wait()
	res := workload.Result{Elapsed: time.Since(slices.MinFunc(starts, time.Time.Compare))}
	for _, in := range consumers {
		res.Messages += in.Count()
	}
	return res, err
}

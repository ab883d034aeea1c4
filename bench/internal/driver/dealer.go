package driver

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skeinmq/skein/bench/internal/workload"
	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// A window within these bounds fits in the default queues, so one goroutine
// can send all of it before receiving. A larger one could leave both ends
// blocked in Send.
const (
	smallWindowMessages = 512
	smallWindowBytes    = 256 << 10
)

func newRouter(w workload.Workload) (binder, func(context.Context) error) {
	router := pattern.NewRouter(socket.Config{})
	return router, func(ctx context.Context) error {
		if w.Envelope {
			return echoEnvelopes(ctx, router, newChecker(w))
		}
		return echoFrames(ctx, router, newChecker(w))
	}
}

func echoFrames(ctx context.Context, router *pattern.Router, c checker) error {
	var msg socket.Msg
	for {
		if err := router.RecvInto(ctx, &msg); err != nil {
			return err
		}
		end, err := c.checkFrames(msg.Frames[1:])
		if err != nil {
			return err
		}
		if err := router.Send(ctx, msg.Frames...); end || err != nil {
			return err
		}
	}
}

func echoEnvelopes(ctx context.Context, router *pattern.Router, c checker) error {
	m := new(codec.Message)
	for {
		route, err := router.RecvMessageInto(ctx, m)
		if err != nil {
			return err
		}
		end, err := c.checkEnvelope(m)
		if err != nil {
			return err
		}
		if err := router.SendMessage(ctx, m, route...); end || err != nil {
			return err
		}
	}
}

func measureDealer(ctx context.Context, w workload.Workload, addr string, p *watchdog) (workload.Result, error) {
	dealer := pattern.NewDealer(socket.Config{})
	defer dealer.Close()
	if err := dealer.Connect(addr); err != nil {
		return workload.Result{}, err
	}
	in, out := newConsumer(w, dealer, p), startProducer(w, dealer)
	defer out.stop()

	// One untimed echo keeps the handshake out of the figure. The marker's
	// echo is counted in its place.
	if _, err := out.send(ctx); err != nil {
		return workload.Result{}, err
	}
	if _, err := in.recv(ctx); err != nil {
		return workload.Result{}, err
	}

	exchange := exchangeInOneGoroutine
	if w.InFlight > smallWindowMessages || w.InFlight > smallWindowBytes/w.Size {
		exchange = exchangeInTwoGoroutines
	}
	start := time.Now()
	err := exchange(ctx, out, in, w.InFlight)
	return workload.Result{Messages: in.Count(), Elapsed: time.Since(start)}, err
}

// exchangeInOneGoroutine keeps window messages in flight from one goroutine.
func exchangeInOneGoroutine(ctx context.Context, out *producer, in *consumer, window int) (err error) {
	for inFlight, sentAll := 0, false; ; inFlight-- {
		for ; inFlight < window && !sentAll; inFlight++ {
			if sentAll, err = out.send(ctx); err != nil {
				return err
			}
		}
		if end, err := in.recv(ctx); end || err != nil {
			return err
		}
	}
}

// exchangeInTwoGoroutines keeps window messages in flight with a goroutine for each
// direction.
func exchangeInTwoGoroutines(ctx context.Context, out *producer, in *consumer, window int) error {
	inFlight := make(chan struct{}, window)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		for {
			select {
			case inFlight <- struct{}{}:
			case <-ctx.Done():
				return ctx.Err()
			}
			if end, err := out.send(ctx); end || err != nil {
				return err
			}
		}
	})
	g.Go(func() error {
		for {
			if end, err := in.recv(ctx); end || err != nil {
				return err
			}
			select {
			case <-inFlight:
			default: // an echo of nothing sent must not block the check
			}
		}
	})
	return g.Wait()
}

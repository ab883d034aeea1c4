package driver

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skeinmq/skein/bench/internal/payload"
	"github.com/skeinmq/skein/bench/internal/workload"
	"github.com/skeinmq/skein/pattern/rpc"
)

// callTimeout gives each call a deadline, as a program would. It is long enough
// for a slow network, and the watchdog finds a lost call sooner.
const callTimeout = time.Minute

// An echo is both the request and the reply. Calls from different callers come
// in no order, so each caller's payloads are a stream of their own.
type echo struct {
	Caller  int    `msgpack:"caller"`
	Payload []byte `msgpack:"payload"`
}

var echoMethod = rpc.Method[echo, echo]{Name: "bench.Echo"}

func newCallServer(w workload.Workload) (binder, func(context.Context) error) {
	streams := make([]struct {
		sync.Mutex // a repeated request may be handled beside the first
		checker
	}, w.Callers)
	for i := range streams {
		streams[i].checker = newChecker(w)
	}
	server := rpc.NewServer(rpc.ServerConfig{})
	failure := make(chan error, 1)
	echoMethod.Handle(server, func(_ context.Context, e echo) (echo, error) {
		if e.Caller < 0 || e.Caller >= len(streams) {
			return echo{}, rpc.Errorf(rpc.InvalidArgument, "the row has no caller %d", e.Caller)
		}
		s := &streams[e.Caller]
		s.Lock()
		defer s.Unlock()
		if _, err := s.Check(e.Payload); err != nil {
			// No caller waits for the answer to a repeated request, so the row is told too.
			select {
			case failure <- err:
			default:
			}
			return echo{}, rpc.Errorf(rpc.DataLoss, "%v", err)
		}
		return e, nil
	})
	return server, func(ctx context.Context) error {
		select {
		case err := <-failure:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

func measureCalls(ctx context.Context, w workload.Workload, addr string, p *watchdog) (workload.Result, error) {
	client := rpc.NewClient(rpc.ClientConfig{})
	defer client.Close()
	if err := client.Connect(addr); err != nil {
		return workload.Result{}, err
	}
	if err := client.WaitPeers(ctx, 1); err != nil {
		return workload.Result{}, err
	}
	callers := make([]*caller, w.Callers)
	for i := range callers {
		callers[i] = &caller{number: i, source: *payload.NewSource(w.Size), checker: newChecker(w)}
	}

	var expired atomic.Bool
	defer time.AfterFunc(w.Duration, func() { expired.Store(true) }).Stop()
	// The callers share the count, so that all are busy until the end. The first
	// call is always made, so that there is something to time.
	var begun atomic.Int64
	more := func() bool {
		n := begun.Add(1)
		return n == 1 || !expired.Load() && (w.Count == 0 || n <= w.Count)
	}
	g, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for _, c := range callers {
		g.Go(func() error {
			for more() {
				p.sawMessage()
				if err := c.call(ctx, client); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := g.Wait()
	res := workload.Result{Elapsed: time.Since(start)}
	for _, c := range callers {
		res.Messages += c.checker.Count()
	}
	return res, err
}

// A caller makes one call at a time, and checks each reply.
type caller struct {
	number  int
	source  payload.Source
	checker checker
}

func (c *caller) call(ctx context.Context, client *rpc.Client) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := echoMethod.Call(ctx, client, echo{c.number, c.source.Next()})
	if remote, ok := errors.AsType[*rpc.Error](err); ok && remote.Code == rpc.DataLoss {
		return serverError(remote.Message)
	}
	if err != nil {
		return err
	}
	if reply.Caller != c.number {
		return fmt.Errorf("caller %d got the reply to caller %d", c.number, reply.Caller)
	}
	_, err = c.checker.Check(reply.Payload)
	return err
}

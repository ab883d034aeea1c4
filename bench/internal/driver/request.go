package driver

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/skeinmq/skein/bench/internal/latency"
	"github.com/skeinmq/skein/bench/internal/workload"
	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// The warm-up ends at whichever comes first.
const (
	warmUpTrips = 1000
	warmUpTime  = 25 * time.Millisecond
)

func newReplier(w workload.Workload) (binder, func(context.Context) error) {
	rep := pattern.NewRep(socket.Config{})
	return rep, func(ctx context.Context) error {
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)

		// Serve may run handlers at once, and only counts their errors.
		var mu sync.Mutex
		c := newChecker(w)
		note := func(end bool, err error) error {
			if err != nil {
				fail(err)
			} else if end {
				c = newChecker(w) // the warm-up is a stream of its own
			}
			return err
		}
		handler := func(_ context.Context, req socket.Msg) ([][]byte, error) {
			mu.Lock()
			defer mu.Unlock()
			return req.Frames, note(c.checkFrames(req.Frames))
		}
		if w.Envelope {
			handler = pattern.HandleMessage(func(_ context.Context, m *codec.Message) (*codec.Message, error) {
				mu.Lock()
				defer mu.Unlock()
				return m, note(c.checkEnvelope(m))
			})
		}
		fail(rep.Serve(ctx, handler))
		return context.Cause(ctx)
	}
}

func measureReq(ctx context.Context, w workload.Workload, addr string, p *watchdog) (workload.Result, error) {
	req := pattern.NewReq(socket.Config{})
	defer req.Close()
	if err := req.Connect(addr); err != nil {
		return workload.Result{}, err
	}
	if err := req.WaitPeers(ctx, 1); err != nil {
		return workload.Result{}, err
	}
	warmUp := w
	warmUp.Count, warmUp.Duration = warmUpTrips, min(warmUpTime, w.Duration)
	if _, err := timeRoundTrips(ctx, warmUp, req, p); err != nil {
		return workload.Result{}, err
	}
	return timeRoundTrips(ctx, w, req, p)
}

// timeRoundTrips makes one request at a time, and times each but the marker.
func timeRoundTrips(ctx context.Context, w workload.Workload, req *pattern.Req, p *watchdog) (workload.Result, error) {
	res := workload.Result{RoundTrips: new(latency.Histogram)}
	c, f := newChecker(w), startGenerator(w)
	defer f.stop()
	for start := time.Now(); ; {
		p.sawMessage()
		msg, _ := f.next()
		end, err := roundTrip(ctx, req, msg, w.Envelope, &c)
		if end || err != nil {
			return res, err
		}
		// One reading ends this trip and begins the next, so no time escapes.
		now := time.Since(start)
		res.RoundTrips.Record(now - res.Elapsed)
		res.Messages, res.Elapsed = c.Count(), now
	}
}

func roundTrip(ctx context.Context, req *pattern.Req, msg []byte, envelope bool, c *checker) (end bool, err error) {
	if envelope {
		reply, err := req.RequestMessage(ctx, wrap(msg))
		if remote, ok := errors.AsType[*pattern.RemoteError](err); ok {
			return false, serverError(remote.Text)
		}
		if err != nil {
			return false, err
		}
		return c.checkEnvelope(reply)
	}
	reply, err := req.Request(ctx, msg)
	if err != nil {
		return false, err
	}
	return c.checkFrames(reply.Frames)
}

package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skeinmq/skein/bench/internal/workload"
	"github.com/skeinmq/skein/pattern"
)

// closeTimeout bounds the attempt to free the server after a row has failed.
const closeTimeout = time.Second

// ErrOldServer is the error of a row whose pattern the server does not have.
var ErrOldServer = errors.New("the server's skein is too old for this pattern: upgrade it there")

// Client measures rows against one Server.
type Client struct {
	control      *pattern.Req
	endpoint     string
	silenceLimit time.Duration
}

// Connect returns a client of the server at endpoint, without waiting for it.
func Connect(endpoint string) (*Client, error) {
	c := &Client{control: pattern.NewReq(controlConfig), endpoint: endpoint, silenceLimit: defaultSilenceLimit}
	if err := c.control.Connect(endpoint); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close disconnects from the server.
func (c *Client) Close() { c.control.Close() }

// Measure runs one valid workload. It fails if either side finds a message
// lost, repeated or corrupt.
func (c *Client) Measure(ctx context.Context, w workload.Workload) (workload.Result, error) {
	row, err := c.call(ctx, request{Op: opOpen, Workload: w})
	if err != nil {
		return workload.Result{}, err
	}
	res, err := c.run(ctx, w, row)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
		defer cancel()
		_, _ = c.call(ctx, request{Op: opClose, Row: row.Row}) // failing that, the lease runs out
		return workload.Result{}, err
	}
	if _, err := c.call(ctx, request{Op: opClose, Row: row.Row}); err != nil {
		return workload.Result{}, err
	}
	if res.Messages < uint64(w.Count)*uint64(max(w.Subscribers, 1)) {
		return workload.Result{}, fmt.Errorf("%d messages take more than %v: lower the count", w.Count, w.Duration)
	}
	return res, nil
}

// run runs the client's side, for as long as the server's is well.
func (c *Client) run(ctx context.Context, w workload.Workload, row reply) (workload.Result, error) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	addr, p := c.dataAddr(row.Addr), new(watchdog)
	watchers.Go(func() {
		if err := p.watch(ctx, c.silenceLimit); err != nil {
			stop(fmt.Errorf("%s: %w", addr, err))
		}
	})
	watchers.Go(func() {
		for ctx.Err() == nil {
			if _, err := c.call(ctx, request{Op: opWatch, Row: row.Row}); err != nil {
				stop(err)
			}
		}
	})
	res, err := patterns[w.Pattern].client(ctx, w, addr, p)
	if errors.Is(err, context.Canceled) {
		err = context.Cause(ctx)
	}
	return res, err
}

// dataAddr takes only the port from a TCP server, which cannot know the name
// that it is reached by.
func (c *Client) dataAddr(bound string) string {
	if Transport(c.endpoint) != workload.TCP {
		return bound
	}
	return withPort(c.endpoint, portOf(bound))
}

func (c *Client) call(ctx context.Context, req request) (reply, error) {
	req.Version = version
	frame, err := json.Marshal(req)
	if err != nil {
		return reply{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.silenceLimit)
	defer cancel()
	msg, err := c.control.Request(ctx, frame)
	if errors.Is(err, context.DeadlineExceeded) {
		return reply{}, fmt.Errorf("no answer from %s: is skein bench --bind running there? (%w)", c.endpoint, err)
	}
	if err != nil {
		return reply{}, fmt.Errorf("server %s: %w", c.endpoint, err)
	}

	var rep reply
	if len(msg.Frames) != 1 || json.Unmarshal(msg.Frames[0], &rep) != nil ||
		req.Op == opOpen && rep.Addr == "" && rep.Error == "" {
		return reply{}, fmt.Errorf("%s is not a benchmark server: run skein bench --bind there", c.endpoint)
	}
	if strings.HasPrefix(rep.Error, unknownPattern) && slices.Contains(workload.Patterns, req.Workload.Pattern) {
		return reply{}, ErrOldServer
	}
	if rep.Error != "" {
		return reply{}, serverError(rep.Error)
	}
	return rep, nil
}

func serverError(text string) error { return errors.New("server: " + text) }

package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/bench/internal/child"
	"github.com/skeinmq/skein/bench/internal/driver"
	"github.com/skeinmq/skein/bench/internal/workload"
)

// Run measures the rows that cfg chooses, one after another, and stops at the
// first that fails or when ctx ends. With an error it still returns a report
// of the rows that finished, or nil if none did.
//
// If cfg names no patterns, those that the server at Connect is too old for are
// left out, and the report says so.
func Run(ctx context.Context, cfg Config) (*Report, error) {
	rows, err := cfg.plan()
	if err != nil {
		return nil, err
	}
	ctx, abort := context.WithCancelCause(ctx)
	r := &runner{cfg: cfg, abort: abort, clients: map[string]*driver.Client{}}
	defer r.close()

	report := &Report{server: cfg.Connect}
	var start time.Time // of the first socket row
	for i, w := range rows {
		if cfg.Progress != nil {
			cfg.Progress(i+1, len(rows), w.String())
		}
		if !isDurable(w.Pattern) && cfg.Duration == 0 && cfg.Count == 0 {
			start = cmp.Or(start, time.Now())
			w.Duration = share(time.Since(start), len(rows)-i)
		}
		runtime.GC() // no row should pay for the garbage of the one before
		res, err := r.measure(ctx, w)
		if errors.Is(err, driver.ErrOldServer) && len(cfg.Patterns) == 0 {
			report.skip(w.Pattern, err)
			continue
		}
		if err != nil {
			return report.stop(fmt.Errorf("%v: %w", w, cmp.Or(context.Cause(ctx), err)))
		}
		report.rows = append(report.rows, newRow(w, res))
	}
	return report, nil
}

// skip notes, once, that a pattern's rows were left out.
func (r *Report) skip(pattern string, reason error) {
	if s := (skipped{pattern, reason.Error()}); !slices.Contains(r.skipped, s) {
		r.skipped = append(r.skipped, s)
	}
}

// stop gives the results of a Run that ends early.
func (r *Report) stop(err error) (*Report, error) {
	if len(r.rows) == 0 {
		return nil, err
	}
	r.err = err
	return r, err
}

// runner holds a client for each transport, and the servers started for them.
type runner struct {
	cfg     Config
	abort   context.CancelCauseFunc // ends the run, and with it the servers
	clients map[string]*driver.Client
	servers sync.WaitGroup
}

func (r *runner) measure(ctx context.Context, w workload.Workload) (workload.Result, error) {
	if isDurable(w.Pattern) {
		return r.cfg.measureDurable(ctx, w)
	}
	client, err := r.client(ctx, w.Transport)
	if err != nil {
		return workload.Result{}, err
	}
	return client.Measure(ctx, w)
}

func (r *runner) client(ctx context.Context, transport string) (*driver.Client, error) {
	if client := r.clients[transport]; client != nil {
		return client, nil
	}
	addr, err := r.server(ctx, transport)
	if err != nil {
		return nil, err
	}
	client, err := driver.Connect(addr)
	if err != nil {
		return nil, err
	}
	r.clients[transport] = client
	return client, nil
}

// server returns the address of a server for the transport, starting one if
// the Config names none. If that one ends early, the run ends with its error.
func (r *runner) server(ctx context.Context, transport string) (string, error) {
	if r.cfg.Connect != "" {
		return r.cfg.Connect, nil
	}
	endpoint := transport + "://*"
	if transport == workload.TCP {
		endpoint = "tcp://127.0.0.1:*"
	}
	bound := make(chan string, 1)
	ready := func(addr string) { bound <- addr }
	r.servers.Go(func() {
		if transport == workload.Inproc {
			r.abort(Serve(ctx, ServerConfig{Bind: endpoint, Ready: ready}))
		} else {
			r.abort(child.Run(ctx, append(slices.Clip(r.cfg.Command), endpoint), ready))
		}
	})
	select {
	case addr := <-bound:
		return addr, nil
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (r *runner) close() {
	for _, client := range r.clients {
		client.Close()
	}
	r.abort(nil)
	r.servers.Wait()
}

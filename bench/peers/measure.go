package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/skeinmq/skein/bench/peers/internal/driver"
)

const (
	// minCount is the fewest messages that a run has for each peer.
	minCount = 16
	// extraTime is how far past four times its duration a run may go.
	extraTime = 20 * time.Second
)

// A sample is one run's figures.
type sample struct {
	driver.Result
	cpu float64 // nanoseconds for each message, of all processes
}

type cellKey struct {
	library string
	driver.Workload
}

// A cell is one workload on one library, and its sample from each round.
type cell struct {
	cellKey
	row     string
	count   int
	samples []sample
	err     error
}

// A comparison is a set of rows measured on a set of libraries.
type comparison struct {
	rows      []row
	libraries []library
	launchers map[string]launcher
	rounds    int
	duration  time.Duration
	profiles  string // a directory, or empty

	startup map[string]time.Duration // the CPU time of a driver that does nothing
	cells   map[cellKey]*cell
}

// cell returns nil if the library was left out, or cannot do the workload.
func (c *comparison) cell(name string, w driver.Workload) *cell {
	for _, lib := range c.libraries {
		if w, ok := lib.adapt(w); ok && lib.name == name {
			return c.cells[cellKey{name, w}]
		}
	}
	return nil
}

// plan makes the cells, and returns them in the order of the table.
func (c *comparison) plan() (order []*cell) {
	c.cells = map[cellKey]*cell{}
	for _, r := range c.rows {
		for _, lib := range c.libraries {
			w, ok := lib.adapt(r.Workload)
			if key := (cellKey{lib.name, w}); ok && c.cells[key] == nil {
				c.cells[key] = &cell{cellKey: key, row: r.name}
				order = append(order, c.cells[key])
			}
		}
	}
	return order
}

// measure runs every cell once in each round, so that a slow spell of the
// machine falls on all libraries. A cell that fails is run no more, and its
// error is returned at the end.
func (c *comparison) measure(ctx context.Context, progress io.Writer) error {
	order := c.plan()
	var errs []error
	pass := func(f func(*cell) error) {
		for _, ce := range order {
			if ce.err != nil || ctx.Err() != nil {
				continue
			}
			ce.err = f(ce)
			if ce.err != nil {
				errs = append(errs, fmt.Errorf("%s on %s: %w", ce.row, ce.library, ce.err))
			}
		}
		slices.Reverse(order) // no library always runs first
	}

	fmt.Fprintln(progress, "calibrating")
	if err := c.measureStartup(ctx); err != nil {
		return err
	}
	pass(func(ce *cell) error { return c.calibrate(ctx, ce) })
	for round := 1; round <= c.rounds && ctx.Err() == nil; round++ {
		fmt.Fprintf(progress, "round %d of %d\n", round, c.rounds)
		pass(func(ce *cell) error {
			var profile string
			if c.profiles != "" && ce.library == driver.Skein {
				profile = filepath.Join(c.profiles, fmt.Sprintf("%s-%d", ce.row, round))
			}
			s, err := c.run(ctx, ce, profile)
			ce.samples = append(ce.samples, s)
			return err
		})
	}
	return errors.Join(errs...)
}

func (c *comparison) measureStartup(ctx context.Context) error {
	c.startup = map[string]time.Duration{}
	idle := driver.Task{Workload: driver.Workload{Server: "idle", Size: 64, Peers: 1}, Count: minCount}
	for name, l := range c.launchers {
		var times [3]float64
		for i := range times {
			_, cpu, err := l.run(ctx, idle)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			times[i] = float64(cpu)
		}
		c.startup[name] = time.Duration(summarize(times[:]).median)
	}
	return nil
}

// calibrate finds the count that takes about c.duration. A short run's rate
// can be wildly high, so the count grows by bounded steps.
func (c *comparison) calibrate(ctx context.Context, ce *cell) error {
	if ce.Rate > 0 {
		ce.count = max(minCount, int(c.duration.Seconds()*float64(ce.Rate)))
		return nil
	}
	for ce.count = minCount; ; {
		s, err := c.run(ctx, ce, "")
		if err != nil {
			return err
		}
		fits := s.Rate * c.duration.Seconds() / float64(ce.Peers)
		if fits <= 4*float64(ce.count) {
			ce.count = max(minCount, int(fits))
			return nil
		}
		ce.count = int(min(fits/2, 16*float64(ce.count)))
	}
}

func (c *comparison) run(ctx context.Context, ce *cell, profile string) (sample, error) {
	limit := 4*c.duration + extraTime
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not every message had come after %v", limit))
	defer cancel()
	task := driver.Task{Workload: ce.Workload, Library: ce.library, Count: ce.count, Profile: profile}
	res, cpu, err := c.launchers[ce.library].run(ctx, task)

	cpu -= c.startup[ce.library]
	if ce.Client != "" {
		cpu -= c.startup[ce.library]
	}
	messages := ce.count * ce.Peers
	if (row{Workload: ce.Workload}).warmsUp() {
		messages += driver.Warmup(ce.count) * ce.Peers
	}
	return sample{res, float64(max(cpu, 0)) / float64(messages)}, err
}

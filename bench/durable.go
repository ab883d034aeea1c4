package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/skeinmq/skein/bench/internal/durable"
	"github.com/skeinmq/skein/bench/internal/workload"
)

const (
	durablePattern = "durable" // chooses all of durableRows
	durableSend    = "durable-send"
	durableReceive = "durable-receive"

	durableDuration = time.Second
	durableWindow   = 256
)

// ServeHome is the second process of the durable rows: see [Config.HomeCommand].
// It keeps a queue in dir, passes its address to ready, and runs until ctx ends.
func ServeHome(ctx context.Context, dir string, ready func(addr string)) error {
	return durable.Serve(ctx, dir, ready)
}

// durableRows lists the durable rows that c chooses. Where they do not fit its
// other choices they are left out, unless they were asked for by name.
func (c Config) durableRows(transports []string) ([]workload.Workload, error) {
	named := slices.Contains(normalize(c.Patterns), durablePattern)
	fit := len(c.HomeCommand) > 0 && c.Connect == "" && c.Count <= durable.MaxCount &&
		slices.Contains(transports, workload.TCP) &&
		slices.Contains(chosen(c.Sizes, []int{durable.Size}), durable.Size) &&
		slices.Contains(chosen(c.Envelopes, []bool{true}), true)
	switch {
	case named && !fit:
		return nil, fmt.Errorf("durable rows send up to %d envelopes of 1 KiB over tcp to a second process on this host: leave out the choices that exclude that", durable.MaxCount)
	case !named && (!fit || len(c.Patterns) > 0):
		if c.Dir != "" {
			return nil, errors.New("the directory is for the durable rows, and none is chosen")
		}
		return nil, nil
	}
	// A socket row has the same limits on its duration and count.
	receive := c.row(workload.PushPull, workload.TCP, durable.Size, true)
	if err := receive.Validate(); err != nil {
		return nil, err
	}
	if c.Count == 0 {
		receive.Duration = cmp.Or(c.Duration, durableDuration)
	}
	one, many := receive, receive
	one.Pattern, one.InFlight = durableSend, 1
	many.Pattern, many.InFlight = durableSend, durableWindow
	receive.Pattern = durableReceive
	return []workload.Workload{one, many, receive}, nil
}

func isDurable(pattern string) bool { return pattern == durableSend || pattern == durableReceive }

func (c Config) measureDurable(ctx context.Context, w workload.Workload) (workload.Result, error) {
	system := durable.System{Command: c.HomeCommand, Dial: durable.Dial}
	res, err := system.Measure(ctx, c.Dir, durable.Workload{
		InFlight: cmp.Or(w.InFlight, durableWindow), Duration: w.Duration, Count: w.Count,
	})
	if err == nil && res.Messages < w.Count {
		err = fmt.Errorf("only %d of %d messages were sent in %v", res.Messages, w.Count, w.Duration)
	}
	if w.Pattern == durableReceive {
		return workload.Result{Messages: uint64(res.Messages), Elapsed: res.Receive}, err
	}
	return workload.Result{Messages: uint64(res.Messages), Elapsed: res.Send}, err
}

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/alecthomas/kong"
)

// doLong is do for a job that may take long. If the user has given --timeout, it bounds the
// whole job. Otherwise the job fails only when the default timeout passes with no call of
// progressed.
func (c *adminCommand) doLong(ctx context.Context, std *streams, parsed *kong.Context, job func(ctx context.Context, r remote, progressed func()) error) error {
	if isTimeoutTyped(parsed) {
		ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("not done in %s", c.Timeout))
		defer cancel()
		return c.use(ctx, std, dialRemote, func(ctx context.Context, r remote) error { return job(ctx, r, func() {}) })
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	stalled := time.AfterFunc(c.Timeout, func() { fail(fmt.Errorf("no progress in %s", c.Timeout)) })
	defer stalled.Stop()
	return c.use(ctx, std, dialRemote, func(ctx context.Context, r remote) error {
		return job(ctx, r, func() { stalled.Reset(c.Timeout) })
	})
}

// isTimeoutTyped reports whether --timeout is on the command line, and not merely its default.
func isTimeoutTyped(parsed *kong.Context) bool {
	return slices.ContainsFunc(parsed.Path, func(step *kong.Path) bool { return step.Flag != nil && step.Flag.Name == "timeout" })
}

// progressEvery is the time between two notes of how far a long job has got.
const progressEvery = 2 * time.Second

// A progressClock keeps notes of progress at least progressEvery apart.
type progressClock struct{ noted time.Time }

func startProgressClock() progressClock { return progressClock{time.Now()} }

// due reports whether it is time for a note, which the caller then makes.
func (c *progressClock) due() bool {
	if time.Since(c.noted) < progressEvery {
		return false
	}
	c.noted = time.Now()
	return true
}

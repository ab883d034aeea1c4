package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/alecthomas/kong"
)

// doLong is do for a job that may rightly take long. A --timeout that the user has typed
// bounds the whole job. Without one, the job fails only once it has gone for the default
// time with no call of progressed.
func (c *adminCommand) doLong(ctx context.Context, std *streams, parsed *kong.Context, job func(ctx context.Context, r remote, progressed func()) error) error {
	if slices.ContainsFunc(parsed.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == "timeout" }) {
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

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

type replyCommand struct {
	Endpoints endpointFlags `embed:""`
	Echo      bool          `help:"Answer each request with itself."`
	With      *string       `placeholder:"LINE" help:"Answer each request with this, in the chosen format."`
	Lines     formatFlags   `embed:""`
	Socket    socketFlags   `embed:""`
}

// Help follows the summary in --help.
func (*replyCommand) Help() string {
	return `Speaks as a REP socket, to any REQ or DEALER, until interrupted.

Examples:

	skein reply --bind 'tcp://*:5555' --echo
	skein reply --connect tcp://proxy:5556 --with pong`
}

// Validate refuses a command line that cannot work.
func (c *replyCommand) Validate(parsed *kong.Context) error {
	if c.Echo == (c.With != nil) {
		return errors.New("give either --echo or --with")
	}
	return cmp.Or(c.Endpoints.check(), c.Socket.check(parsed))
}

// Run answers until ctx ends, and then the requests that it has read.
func (c *replyCommand) Run(ctx context.Context, std *streams) error {
	handler, err := c.handler()
	if err != nil {
		return err
	}
	cfg, err := c.Socket.config(std, c.Endpoints.all())
	if err != nil {
		return err
	}
	cfg.MaxHandlers = 1 // so that a DEALER gets its replies in order
	alive, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	l := newLink("rep", cfg, newMonitor(std, c.Endpoints, fail))
	defer l.Close()
	if err := l.attach(std, c.Endpoints); err != nil {
		return err
	}
	go func() { fail(l.Socket.(*pattern.Rep).Serve(context.WithoutCancel(ctx), handler)) }()
	<-alive.Done()
	if ctx.Err() == nil {
		return context.Cause(alive)
	}

	grace, release := withGrace(ctx)
	defer release()
	before := unwritten(l.Stats())
	_ = l.Shutdown(grace) // the counters say what that lost
	stats := l.Stats()
	if lost := unwritten(stats) - before + stats.In.Dropped.Closed; lost > 0 {
		return &lossError{lost, "not answered", errInterrupted}
	}
	return nil
}

func (c *replyCommand) handler() (pattern.Handler, error) {
	if c.Echo {
		return func(_ context.Context, req socket.Msg) ([][]byte, error) { return req.Frames, nil }, nil
	}
	frames, err := c.Lines.Format.parse([]byte(*c.With))
	if err != nil {
		return nil, fmt.Errorf("--with: %w", err)
	}
	return func(context.Context, socket.Msg) ([][]byte, error) { return frames, nil }, nil
}

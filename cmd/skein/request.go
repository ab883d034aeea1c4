package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/pattern"
)

type requestCommand struct {
	Text      *string       `arg:"" optional:"" help:"The request. Without it, each line of standard input is one."`
	Endpoints endpointFlags `embed:""`
	Lines     formatFlags   `embed:""`
	Timeout   time.Duration `type:"timeout" default:"5s" placeholder:"TIME" help:"How long to wait for each reply (default: 5s)."`
	Socket    socketFlags   `embed:""`
}

// Help follows the summary in --help.
func (*requestCommand) Help() string {
	return `Speaks as a plain REQ socket, to any REP or ROUTER. A request is never sent twice. Put -- before a request that starts with a hyphen.

Examples:

	skein request --connect tcp://127.0.0.1:5555 hello
	skein request --connect ipc://rpc -f envelope '{"body":{"item":"tea"}}'
	skein request --connect tcp://127.0.0.1:5555 --timeout 30s < queries`
}

// Validate refuses a command line that cannot work.
func (c *requestCommand) Validate(parsed *kong.Context) error {
	if c.Timeout <= 0 {
		return errors.New("--timeout must be more than zero")
	}
	return cmp.Or(c.Endpoints.check(), c.Socket.check(parsed))
}

// Run prints the reply to each request before it sends the next.
func (c *requestCommand) Run(ctx context.Context, std *streams) error {
	cfg, err := c.Socket.config(std, c.Endpoints.all())
	if err != nil {
		return err
	}
	cfg.OmitRequestID = true // a plain ROUTER program expects none
	alive, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	m := newMonitor(std, c.Endpoints, fail)
	m.note = func(string, ...any) {} // a failed request's error has the reason
	l := newLink("req", cfg, m)
	defer l.Close()
	if err := l.attach(std, c.Endpoints); err != nil {
		return err
	}
	req, out := l.Socket.(*pattern.Req), newOutput(std, c.Lines.Format)

	if c.Text != nil {
		frames, err := c.Lines.Format.parse([]byte(*c.Text))
		if err != nil {
			return err
		}
		return c.ask(alive, req, frames, out)
	}
	in := newInput(alive, std.in, c.Lines.Format, cfg.MaxMessageSize)
	for {
		frames, err := in.next()
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, errInterrupted) && ctx.Err() != nil:
			return nil
		case err != nil:
			return cmp.Or(context.Cause(alive), err)
		}
		if err := c.ask(alive, req, frames, out); err != nil {
			return in.atLine(err)
		}
	}
}

func (c *requestCommand) ask(ctx context.Context, req *pattern.Req, frames [][]byte, out *output) error {
	timed, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	reply, err := req.Request(timed, frames...)
	if errors.Is(err, context.DeadlineExceeded) {
		// What is left says why there is no peer, if there is none.
		reason := strings.TrimPrefix(err.Error(), context.DeadlineExceeded.Error())
		return fmt.Errorf("timed out: no reply within %s%s", c.Timeout, reason)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if err := cmp.Or(out.print(reply.Frames), out.flush()); err != nil || c.Lines.Format != formatEnvelope {
		return err
	}
	if m, err := codec.Unmarshal(reply.Frames[len(reply.Frames)-1]); err == nil && m.Error != "" {
		return fmt.Errorf("the reply is an error: %.200s", m.Error)
	}
	return nil
}

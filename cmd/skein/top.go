package main

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/term"
)

type topCommand struct {
	Peers    peerFlags     `embed:""`
	Interval time.Duration `default:"1s" placeholder:"TIME" help:"The time between frames (default: 1s)."`
	Limit    countFlag     `embed:"" set:"counted=frames"`
	JSON     bool          `help:"Print each frame as a line of JSON."`
	Timeout  time.Duration `type:"timeout" default:"3s" placeholder:"TIME" help:"Show a node as down after this long with no answer (default: 3s)."`
}

// Help follows the summary in --help.
func (*topCommand) Help() string {
	return `Redraws on a terminal, and otherwise appends. The deepest queues come first. Rates are per second since the frame before, so the first has none. Fails if no node answers for the first frame, and after that runs until interrupted. A replica set is shown once, with its replicas' roles and lag. Each node must allow it: see "skein node --admin".

Examples:

	skein top --peer tcp://127.0.0.1:7400 --peer tcp://127.0.0.1:7401
	skein top --peer tcp://127.0.0.1:7400 --json --interval 10s >> load.jsonl`
}

// Validate refuses a command line that cannot work.
func (c *topCommand) Validate(parsed *kong.Context) error {
	if c.Interval <= 0 || c.Timeout <= 0 {
		return errors.New("--interval and --timeout must be more than zero")
	}
	if err := c.Limit.check(); err != nil {
		return err
	}
	return c.Peers.check(parsed)
}

// Run shows frames until --count or ctx says to stop.
func (c *topCommand) Run(ctx context.Context, std *streams) error {
	alive, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	quiet := *std
	quiet.notes = io.Discard // a frame shows each link's error, and a note would garble the screen
	node, err := c.Peers.open(&quiet, fail)
	if err != nil {
		return err
	}
	defer node.Close()

	ticker := time.NewTicker(c.Interval)
	defer ticker.Stop()
	var last topFrame
	for shown := uint64(0); ; {
		frame := takeFrame(alive, node, c.Peers.Peer, c.Timeout)
		switch {
		case ctx.Err() != nil:
			return nil
		case alive.Err() != nil:
			return context.Cause(alive)
		case shown == 0 && frame.failure() != nil:
			return frame.failure()
		}
		frame.setRates(last)
		if err := c.show(std, frame, shown == 0); err != nil {
			return err
		}
		last, shown = frame, shown+1
		if !c.Limit.wants(shown) {
			return nil
		}
		select {
		case <-ticker.C:
		case <-alive.Done():
		}
	}
}

func (c *topCommand) show(std *streams, frame topFrame, first bool) error {
	if c.JSON {
		return std.writeJSON(frame)
	}
	if f, ok := std.out.(*os.File); ok {
		if columns, rows, err := term.GetSize(int(f.Fd())); err == nil && columns > 1 && rows > 1 {
			return std.write(frame.screen(columns, rows, first))
		}
	}
	return std.write(frame.plain())
}

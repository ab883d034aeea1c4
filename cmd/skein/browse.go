package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/alecthomas/kong"
)

type browseCommand struct {
	Client   clientFlags   `embed:""`
	Selector string        `placeholder:"SQL" help:"Show only the messages that match, as in \"n > 3\"."`
	Count    *uint64       `placeholder:"N" help:"Exit after this many messages."`
	Timeout  time.Duration `default:"30s" placeholder:"TIME" help:"Fail after this long with no answer (default: 30s)."`
}

// Help follows the summary in --help.
func (*browseCommand) Help() string {
	return "Example:\n\n\tskein browse queue:dead-letters --peer tcp://127.0.0.1:7400 -f envelope"
}

// Validate refuses a command line that cannot work.
func (c *browseCommand) Validate(parsed *kong.Context) error {
	if c.Timeout <= 0 || c.Count != nil && *c.Count == 0 {
		return errors.New("--timeout and --count must be more than zero")
	}
	return c.Client.check(parsed)
}

// Run prints the queue's messages.
func (c *browseCommand) Run(ctx context.Context, std *streams) error {
	node, queue, err := c.Client.open(std)
	if err != nil {
		return err
	}
	defer node.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	stall := time.AfterFunc(c.Timeout, func() { fail(fmt.Errorf("no home of %s answered in %s", queue, c.Timeout)) })
	defer stall.Stop()
	// Browse visits only the homes that are linked when it starts.
	for _, peer := range c.Client.Peer {
		if _, err := node.WaitPeer(ctx, peer); err != nil {
			return withLinkTrouble(cmp.Or(context.Cause(ctx), err), node)
		}
	}
	out, printed := newOutput(std, c.Client.Lines.Format), uint64(0)
	for m, err := range node.Browse(ctx, queue, c.Selector) {
		if err != nil {
			return withLinkTrouble(cmp.Or(context.Cause(ctx), err), node)
		}
		stall.Stop()
		if err := cmp.Or(out.printMessage(m), out.flush()); err != nil {
			return err
		}
		if printed++; c.Count != nil && printed == *c.Count {
			break
		}
		stall.Reset(c.Timeout)
	}
	return nil
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/transport"
)

type moveCommand struct {
	queueArgument
	To             destination  `arg:"" help:"queue:NAME, which must exist."`
	ToPeer         []string     `placeholder:"ENDPOINT" sep:"none" help:"The node that has the target, if that is not --peer. May repeat, for the replicas of a replica set."`
	Choice         selectorFlag `embed:""`
	AllowTransient bool         `help:"Let a durable queue's messages go to a queue that keeps them in memory."`
}

// Help follows the summary in --help.
func (*moveCommand) Help() string {
	return `Ids, priorities, delays and expiries are kept. A message leaves its queue only once the target has stored it, so a wrong target or an interruption loses nothing: run the same move again. The two nodes need no link between them.

Without --timeout, a move goes on for as long as it makes progress.

Examples:

	skein admin move queue:orders queue:parked --selector "region = 'eu'" --peer tcp://127.0.0.1:7400
	skein admin move queue:orders queue:orders --peer tcp://127.0.0.1:7400 --to-peer tcp://127.0.0.1:7401`
}

// Validate refuses a command line that cannot work.
func (c *moveCommand) Validate() error {
	if c.To.Destination != "" && !c.To.isQueue() {
		return fmt.Errorf("%s is no queue: messages move from one queue to another", c.To.Destination)
	}
	for _, endpoint := range c.ToPeer {
		if _, err := transport.ParseConnect(endpoint); err != nil {
			return fmt.Errorf("--to-peer: %w", err)
		}
	}
	return cmp.Or(c.check(), c.Choice.check())
}

// Run moves the messages.
func (c *moveCommand) Run(ctx context.Context, std *streams, admin *adminCommand, parsed *kong.Context) error {
	if admin.Target.Dir != "" && len(c.ToPeer) > 0 {
		return errors.New("--dir opens no link, so --to-peer needs a running node: start it, and give --peer")
	}
	return admin.doLong(ctx, std, parsed, func(ctx context.Context, r remote, progressed func()) error {
		clock := startProgressClock()
		cfg := jms.MoveConfig{Selector: c.Choice.selector(), AllowTransient: c.AllowTransient, Progress: func(moved int64) {
			progressed()
			if clock.due() {
				std.note("moved %s so far", plural(uint64(moved), "message"))
			}
		}}
		from, err := c.name.resolve(ctx, r.Admin)
		if err != nil {
			return err
		}
		if cfg.Node, err = c.reachTarget(ctx, r.caller); err != nil {
			return err
		}
		moved, left, err := r.Move(ctx, from, c.To.Destination, cfg)
		result := object{"from", string(from), "to", string(c.To.Destination), "done", err == nil, "moved", moved, "left", left}
		if err != nil && (moved > 0 || errors.Is(err, jms.ErrOutcomeUnknown)) {
			std.note("moved %s, and none is lost: run the same move again for the rest", plural(uint64(moved), "message"))
			if admin.JSON {
				err = errors.Join(err, std.writeJSON(result))
			}
		}
		if err != nil {
			return err
		}
		if left > 0 {
			std.note("a message is left if a consumer holds it, or if it is behind such a message, or one that was not selected, in its message group")
		}
		return admin.result(std, result, "moved %s from %s to %s, and left %d", plural(uint64(moved), "message"), from, c.To.Destination, left)
	})
}

// reachTarget returns the id of the node or replica set at --to-peer, if that was given.
func (c *moveCommand) reachTarget(ctx context.Context, node *jms.Node) (id string, _ error) {
	if len(c.ToPeer) == 0 {
		return "", nil
	}
	for _, endpoint := range c.ToPeer {
		if err := node.Connect(endpoint); err != nil {
			return "", fmt.Errorf("--to-peer: %w", err)
		}
	}
	target, err := dialRemote(ctx, node, c.ToPeer)
	if err != nil {
		return "", fmt.Errorf("--to-peer: %w", err)
	}
	return target.id, nil
}

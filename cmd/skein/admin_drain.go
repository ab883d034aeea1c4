package main

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/jms"
)

type drainCommand struct {
	WholeSet bool `help:"Go ahead if the node is a replica. The whole replica set is then drained."`
}

// Help follows the summary in --help.
func (*drainCommand) Help() string {
	return `The node takes no new sends, which go to other homes. It moves its messages to the same queues at the nodes that it is linked to. The command succeeds once the node can be switched off, and until then says what it waits for.

The node stays draining, also if the command ends early or the node restarts, until "skein admin undrain". Without --timeout, the command waits for as long as the drain makes progress.`
}

// Run drains the node.
func (c *drainCommand) Run(ctx context.Context, std *streams, admin *adminCommand, parsed *kong.Context) error {
	if admin.Target.Dir != "" {
		return errors.New("a node drains over its links to other homes, and --dir opens none: start it, and give --peer")
	}
	return admin.doLong(ctx, std, parsed, func(ctx context.Context, r remote, progressed func()) error {
		if len(r.replicas) > 0 && !c.WholeSet {
			return errors.New("this node is a replica, and can be switched off with no drain while a majority runs: to empty the whole replica set, add --whole-set")
		}
		clock, fewest, moved := startProgressClock(), int64(math.MaxInt64), int64(0)
		warned := map[string]bool{}
		warn := func(s *jms.DrainStatus) {
			for _, warning := range s.Warnings {
				if !warned[warning] {
					warned[warning] = true
					std.warn(errors.New(warning))
				}
			}
		}
		status, err := r.Drain(ctx, func(s jms.DrainStatus) {
			warn(&s)
			if s.Left < fewest || s.Moved > moved {
				fewest, moved = min(fewest, s.Left), s.Moved
				progressed()
			}
			if clock.due() {
				noteDrain(std, &s, 1)
			}
		})
		if err != nil && status.Pending == nil { // the node has not answered
			return err
		}
		warn(&status)
		if err == nil {
			return admin.result(std, status, "drained: moved %s, and the node can be switched off", plural(uint64(status.Moved), "message"))
		}
		noteDrain(std, &status, len(status.Pending))
		std.note(`do not switch the node off: run this again to wait, or "skein admin undrain" to have it take sends`)
		if admin.JSON {
			err = errors.Join(err, std.writeJSON(status))
		}
		return err
	})
}

// noteDrain prints how far a drain has got, and up to most of the things that the drain
// waits for.
func noteDrain(std *streams, s *jms.DrainStatus, most int) {
	std.note("moved %s, and %d left", plural(uint64(s.Moved), "message"), s.Left)
	for _, w := range s.Pending[:min(most, len(s.Pending))] {
		has := "ids or partitions"
		if w.Messages > 0 {
			has = plural(uint64(w.Messages), "message")
		}
		std.note("%s has %s: %s", w.Destination, has, cmp.Or(w.Reason, "they are being handed over"))
	}
}

type undrainCommand struct{}

// Help follows the summary in --help.
func (*undrainCommand) Help() string {
	return `The messages and partitions that the node has handed over stay where they are.`
}

// Run ends the drain.
func (*undrainCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	done := confirmation{"the node takes sends", object{"draining", false}}
	return admin.change(ctx, std, done, func(ctx context.Context, r remote) error { return r.Undrain(ctx) })
}

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms"
)

type redriveCommand struct {
	Queue  destination  `arg:"" optional:"" default:"queue:dead-letters" help:"Where the dead letters are (default: queue:dead-letters)."`
	Choice selectorFlag `embed:""`
}

// Help follows the summary in --help.
func (*redriveCommand) Help() string {
	return `Each message moves in one atomic write, so a redrive that was cut short can be run again.

Example:

	skein admin redrive --selector "region = 'eu'" --peer tcp://127.0.0.1:7400`
}

// Validate refuses a command line that cannot work.
func (c *redriveCommand) Validate() error { return c.Choice.check() }

// Run moves the dead letters.
func (c *redriveCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	return admin.do(ctx, std, func(ctx context.Context, r remote) error {
		moved, left, err := r.Redrive(ctx, c.Queue.Destination, c.Choice.selector())
		if err != nil {
			if moved > 0 {
				std.note("moved at least %s: run it again for the rest", plural(uint64(moved), "message"))
			}
			return err
		}
		if left > 0 {
			std.note("a message is left if a consumer holds it, if its origin is full or gone, or if it was sent to this queue")
		}
		return admin.result(std, object{"queue", string(c.Queue.Destination), "moved", moved, "left", left},
			"moved %s back, and left %d", plural(uint64(moved), "message"), left)
	})
}

type releaseCommand struct {
	Home             string `arg:"" help:"The lost home's id, as \"list outbox\" shows it."`
	AcceptDuplicates bool   `help:"Go ahead. Without this, release only says what it would do."`
}

// Help follows the summary in --help.
func (*releaseCommand) Help() string {
	return `A posted message stays bound to the home that it was forwarded to, until that answers. Released, it goes to another home. The lost one may have taken it already, so it may be handled twice.`
}

// Run releases the messages, or without the confirming flag counts them.
func (c *releaseCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	home := strings.TrimSpace(c.Home)
	if home == "" {
		return errors.New(`give the lost home's id, as "list outbox" shows it`)
	}
	return admin.do(ctx, std, func(ctx context.Context, r remote) error {
		if !c.AcceptDuplicates {
			stats, err := r.Stats(ctx)
			if err != nil {
				return err
			}
			if boundTo(home, stats) == 0 {
				return fmt.Errorf(`nothing released: no message waits for node %s (see "list outbox")`, home)
			}
			return fmt.Errorf("nothing released: the outbox has %s for node %s, which may have taken some, so they may be handled twice: if it is gone for good, add --accept-duplicates",
				plural(boundTo(home, stats), "message"), home)
		}
		released, err := r.Release(ctx, home)
		if err != nil {
			return err
		}
		if released > 0 {
			std.note("node %s may have taken some of these, so they may be handled twice", home)
		}
		return admin.result(std, object{"home", home, "released", released}, "released %s", plural(uint64(released), "message"))
	})
}

func boundTo(home string, stats jms.Stats) (messages uint64) {
	for _, q := range stats.Queues {
		if q.Home == home {
			messages += uint64(q.Messages)
		}
	}
	return messages
}

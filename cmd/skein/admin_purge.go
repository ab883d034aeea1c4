package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/jms"
)

// idsFlag chooses messages by their ids.
type idsFlag struct {
	ID []exactText `placeholder:"TEXT" sep:"none" help:"Only the messages with this id. May repeat."`
}

func (f *idsFlag) ids() (ids []string) {
	for _, id := range f.ID {
		ids = append(ids, string(id))
	}
	return ids
}

type purgeCommand struct {
	queueArgument
	idsFlag
	Choice selectorFlag `embed:""`
}

// Help follows the summary in --help.
func (*purgeCommand) Help() string {
	return `Deletes the messages for good, whether they are ready, delayed, retrying or waiting in a message group. Messages that consumers hold at that moment stay. To see the messages first, give "skein browse --all" the same --id or --selector.

With --id or --selector and no --timeout, the purge goes on for as long as it makes progress.

Examples:

	skein admin purge queue:orders --id order-1042 --peer tcp://127.0.0.1:7400
	skein admin purge subscription:audit --selector "region = 'eu'" --peer tcp://127.0.0.1:7400`
}

// Validate refuses a command line that cannot work.
func (c *purgeCommand) Validate() error { return cmp.Or(c.Choice.check(), c.check()) }

func (c *purgeCommand) chooses() bool { return len(c.ID) > 0 || c.Choice.Selector != nil }

// Run purges the queue, or only its chosen messages.
func (c *purgeCommand) Run(ctx context.Context, std *streams, admin *adminCommand, parsed *kong.Context) error {
	if c.chooses() {
		return admin.doLong(ctx, std, parsed, func(ctx context.Context, r remote, progressed func()) error {
			return c.purgeSelected(ctx, std, admin, r, progressed)
		})
	}
	return admin.do(ctx, std, func(ctx context.Context, r remote) error {
		queue, err := c.name.resolve(ctx, r.Admin)
		if err != nil {
			return err
		}
		dropped, err := r.Purge(ctx, queue)
		if err != nil {
			return err
		}
		if dropped > 0 && (jms.QueueStats{Name: queue.Name()}).Kind() == jms.KindLane {
			std.note("their home may have stored some of these already, and keeps those")
		}
		return admin.result(std, object{"queue", string(queue), "dropped", dropped}, "dropped %s from %s", plural(uint64(dropped), "message"), queue)
	})
}

type purgeOutput struct {
	Queue jms.Destination `json:"queue"`
	jms.PurgeResult
}

func (c *purgeCommand) purgeSelected(ctx context.Context, std *streams, admin *adminCommand, r remote, progressed func()) error {
	queue, err := c.name.resolve(ctx, r.Admin)
	if err != nil {
		return err
	}
	clock := startProgressClock()
	result, err := r.PurgeSelected(ctx, queue, jms.PurgeConfig{IDs: c.ids(), Selector: c.Choice.selector(), Progress: func(soFar jms.PurgeResult) {
		progressed()
		if clock.due() {
			std.note("dropped %s so far", plural(uint64(soFar.Dropped), "message"))
		}
	}})
	dropped := plural(uint64(result.Dropped), "message")
	if err != nil {
		if result.Dropped > 0 {
			std.note("dropped at least %s: run it again for the rest", dropped)
		}
		return err
	}
	for _, id := range result.Missing {
		std.note("no chosen message has the id %q", id)
	}
	if len(c.ID) == 0 && result.Dropped+result.Held == 0 {
		std.note("no message matches the selector")
	}
	line := fmt.Sprintf("dropped %s from %s", dropped, queue)
	if result.Held > 0 {
		line += fmt.Sprintf(", and left %d held", result.Held)
		std.note(`a message is left while a consumer holds it, or while it is being handed to another node: see "skein browse --all"`)
	}
	return admin.result(std, purgeOutput{queue, result}, "%s", line)
}

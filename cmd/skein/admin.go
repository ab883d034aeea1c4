package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/jms"
)

// adminCommand holds the flags that its subcommands share. Each has a
// Run(context.Context, *streams, *adminCommand).
type adminCommand struct {
	List    listCommand    `cmd:"" help:"Show a node's resources, queues, consumers, bindings, peers, outbox, gossip members or replicas."`
	Create  createCommand  `cmd:"" help:"Declare a queue, topic, exchange or subscription, or replace its settings."`
	Change  changeCommand  `cmd:"" help:"Change some settings of a queue or topic, and keep the others."`
	Delete  deleteCommand  `cmd:"" help:"Delete a queue, topic, exchange or subscription, and its messages."`
	Bind    bindCommand    `cmd:"" help:"Bind a queue or an exchange, so that it takes messages from an exchange or a topic."`
	Unbind  unbindCommand  `cmd:"" help:"Undo a bind that had the same arguments."`
	Apply   applyCommand   `cmd:"" help:"Declare the resources of a configuration file."`
	Purge   purgeCommand   `cmd:"" help:"Delete a queue's messages: all, or those chosen by id or selector."`
	Redrive redriveCommand `cmd:"" help:"Move dead letters back to where they came from."`
	Release releaseCommand `cmd:"" help:"Free the outbox's messages from a home that is gone for good."`

	Move    moveCommand    `cmd:"" help:"Move messages to another queue, at this node or another."`
	Drain   drainCommand   `cmd:"" help:"Stop new sends to a node, and hand its messages to other homes, so that it can be switched off."`
	Undrain undrainCommand `cmd:"" help:"Let a drained node take sends again."`

	Reload reloadCommand `cmd:"" help:"Make a node read its file, keys, users and certificates again."`

	Backup backupCommand `cmd:"" help:"Write all that a node or a replica set stores to one file, while it runs."`

	Partitions partitionsCommand `cmd:"" help:"Show or set the homes among which a destination's message groups and ids are divided."`

	Add     addCommand     `cmd:"" help:"Add a replica to a replica set."`
	Replace replaceCommand `cmd:"" help:"Move a replica to another endpoint."`
	Remove  removeCommand  `cmd:"" help:"Take a replica out of a replica set."`

	jsonFlag
	Target  targetFlags   `embed:""`
	Timeout time.Duration `type:"timeout" default:"30s" placeholder:"TIME" help:"Fail if the job is not done in this time (default: 30s)."`
}

// Help follows the summary in --help.
func (*adminCommand) Help() string {
	return `Acts on the one node at --peer, which must allow it: see "skein node --admin". Several --peer must be replicas of one replica set, and any that answer will do. With --dir it acts on the directory of a stopped node, and opens no link.

Examples:

	skein admin list queues --peer tcp://127.0.0.1:7400
	skein admin create queue orders --max-deliveries 5 --peer tcp://127.0.0.1:7400
	skein admin change queue orders --dedup-window 10m --ordered --peer tcp://127.0.0.1:7400
	skein admin list replicas --peer tcp://127.0.0.1:7401 --peer tcp://127.0.0.1:7402 --peer tcp://127.0.0.1:7403
	skein admin delete subscription:audit --dir data`
}

// Validate refuses a command line that cannot work.
func (c *adminCommand) Validate(parsed *kong.Context) error {
	if c.Timeout <= 0 {
		return errors.New("--timeout must be more than zero")
	}
	return c.Target.check(parsed)
}

// do reaches the node, and runs job within --timeout.
func (c *adminCommand) do(ctx context.Context, std *streams, job func(context.Context, remote) error) error {
	return c.doAt(ctx, std, dialRemote, job)
}

// doAt is do with another way to reach the node.
func (c *adminCommand) doAt(ctx context.Context, std *streams, dial remoteDialler, job func(context.Context, remote) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("no answer in %s", c.Timeout))
	defer cancel()
	return c.use(ctx, std, dial, job)
}

// use reaches the node, and runs job for as long as ctx lasts.
func (c *adminCommand) use(ctx context.Context, std *streams, dial remoteDialler, job func(context.Context, remote) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	return c.Target.use(std, fail, func(node *jms.Node) (err error) {
		r := remoteAt(node, contact{id: node.ID()})
		if c.Target.Dir == "" {
			r, err = dial(ctx, node, c.Target.Peer)
		}
		if err == nil {
			err = job(ctx, r)
		}
		return advise(explain(ctx, err))
	})
}

// change runs a job that returns no result, and prints done if the job succeeds.
func (c *adminCommand) change(ctx context.Context, std *streams, done confirmation, job func(context.Context, remote) error) error {
	if err := c.do(ctx, std, job); err != nil {
		return err
	}
	return c.result(std, done.json, "%s", done.line)
}

// declare checks resources before it dials, and then declares them. Before that it prints
// the warnings that lintResources returns, given the resources that the node already has.
func (c *adminCommand) declare(ctx context.Context, std *streams, done confirmation, resources jms.Resources, lintResources func(existing jms.Resources) []error) error {
	if err := resources.Check(); err != nil {
		return err
	}
	return c.change(ctx, std, done, func(ctx context.Context, r remote) error {
		// If this command may declare but not list, it only gets fewer warnings. Any other
		// cause of a failure here makes Declare fail too.
		existing, unlisted := r.Resources(ctx)
		warnings := lintResources(existing)
		if unlisted != nil {
			warnings = slices.DeleteFunc(warnings, func(warning error) bool {
				return errors.Is(warning, lint.ErrNoQueue) || errors.Is(warning, lint.ErrNoExchange)
			})
		}
		std.warn(warnings...)
		std.warn(lostGuarantees(jms.Queue, existing.Queues, resources.Queues)...)
		std.warn(lostGuarantees(jms.Topic, existing.Topics, resources.Topics)...)
		return r.Declare(ctx, resources)
	})
}

// lostGuarantees warns of each destination that would stop keeping order or stop refusing
// repeats. Unlike the loss of a limit, that loss would not show until harm was done.
func lostGuarantees(kind func(string) jms.Destination, before, after map[string]jms.QueueConfig) (warnings []error) {
	for _, name := range slices.Sorted(maps.Keys(after)) {
		old := before[cleanName(name)]
		var lost []string
		if old.DedupWindow > 0 && after[name].DedupWindow == 0 {
			lost = append(lost, "dedup_window")
		}
		if old.Ordered && !after[name].Ordered {
			lost = append(lost, "ordered")
		}
		if len(lost) > 0 {
			warnings = append(warnings, fmt.Errorf(`this switches off %s of %s: to keep the settings that you leave out, use "skein admin change"`,
				strings.Join(lost, " and "), kind(name)))
		}
	}
	return warnings
}

// advise adds to a [jms.ErrDenied] how to allow the action. It returns other errors
// unchanged.
func advise(err error) error {
	if errors.Is(err, jms.ErrDenied) {
		return fmt.Errorf(`%w (to allow it, grant this peer that action in the node's [[access]] or Config.Authorize; a "skein node" with no rules takes --admin)`, err)
	}
	return err
}

// report prints a command's result as a line of standard output.
func (s *streams) report(format string, args ...any) error {
	return s.write(printable(fmt.Sprintf(format, args...)) + "\n")
}

func (s *streams) write(text string) error {
	if _, err := fmt.Fprint(s.out, text); err != nil {
		return fmt.Errorf("standard output: %w", err)
	}
	return nil
}

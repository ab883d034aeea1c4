package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/jms"
)

type browseCommand struct {
	queueArgument
	Target targetFlags `embed:""`
	Format format      `short:"f" default:"text" placeholder:"FORMAT" help:"What a line holds. text (the default): the body. envelope: the whole message as JSON."`
	Choice choiceFlags `embed:""`
	idsFlag
	All   bool     `help:"Show delayed and retrying messages too, and the state of each."`
	State []choice `placeholder:"STATE,..." enum:"ready,held,delayed,retrying,waiting,moving,expired,dead-lettering" help:"As --all, for only these states: ready, held, delayed, retrying, waiting, moving, expired or dead-lettering."`
	jsonFlag
	Timeout time.Duration `type:"timeout" default:"30s" placeholder:"TIME" help:"Fail after this long with no answer (default: 30s)."`
}

// Help follows the summary in --help.
func (*browseCommand) Help() string {
	return `Needs a link to every --peer (but only to one replica of a replica set), and goes through the homes one by one, in the order of delivery. Delayed and retrying messages are shown only with --all, --state or --id, which print each message's state, and which the node must allow: see "skein node --admin".

Examples:

	skein browse queue:orders --peer tcp://127.0.0.1:7400 --selector 'JMSPriority > 4' --count 10
	skein browse queue:dead-letters --peer tcp://127.0.0.1:7400 -f envelope
	skein browse subscription:audit --peer tcp://127.0.0.1:7400
	skein browse queue:orders --peer tcp://127.0.0.1:7400 --state delayed,retrying`
}

// Validate refuses a command line that cannot work.
func (c *browseCommand) Validate(parsed *kong.Context) error {
	switch {
	case c.Timeout <= 0:
		return errors.New("--timeout must be more than zero")
	case c.Format == formatFrames:
		return errors.New("--format frames is for sockets: choose text or envelope")
	}
	return cmp.Or(c.check(), c.Choice.check(), c.Target.check(parsed))
}

func (c *browseCommand) showsStates() bool { return c.All || len(c.State) > 0 || len(c.ID) > 0 }

// Run prints the queue's messages.
func (c *browseCommand) Run(ctx context.Context, std *streams) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	return c.Target.use(std, fail, func(node *jms.Node) error {
		if queue := c.name.destination; c.name.subscription == "" && !isNodesOwn(queue) {
			if err := c.Target.checkHome(ctx, node, queue); err != nil {
				return err
			}
		}
		out := c.newPrinter(std)
		err := c.print(ctx, fail, std, node, out)
		return cmp.Or(err, out.finish(err == nil))
	})
}

func (c *browseCommand) print(ctx context.Context, fail func(error), std *streams, node *jms.Node, out messagePrinter) error {
	stall := time.AfterFunc(c.Timeout, func() { fail(fmt.Errorf("no answer in %s", c.Timeout)) })
	defer stall.Stop()
	if err := c.Target.awaitAll(ctx, std, node); err != nil {
		return err
	}
	messages := c.browse(ctx, node)
	if c.showsStates() {
		messages = c.inspect(ctx, node, func() { stall.Reset(c.Timeout) })
	}
	printed := uint64(0)
	for m, err := range messages {
		if err != nil {
			return explain(ctx, err)
		}
		stall.Stop() // a slow reader of the output is no fault of the home's
		if err := out.print(m); err != nil {
			return err
		}
		printed++
		if !c.Choice.wants(printed) {
			break
		}
		stall.Reset(c.Timeout)
	}
	return nil
}

// browse yields messages with no state.
func (c *browseCommand) browse(ctx context.Context, node *jms.Node) iter.Seq2[jms.MessageInfo, error] {
	return func(yield func(jms.MessageInfo, error) bool) {
		queues, err := c.queues(ctx, node)
		if err != nil {
			yield(jms.MessageInfo{}, err)
			return
		}
		for _, queue := range queues {
			for m, err := range node.Browse(ctx, queue, c.Choice.selector()) {
				if !yield(jms.MessageInfo{Message: m}, err) {
					return
				}
			}
		}
	}
}

// queues returns the names under which the homes store the queue or the subscription that
// the argument names.
func (c *browseCommand) queues(ctx context.Context, node *jms.Node) (queues []jms.Destination, _ error) {
	if c.name.subscription == "" {
		return []jms.Destination{c.name.destination}, nil
	}
	err := c.Target.atEachHome(node, func(home *jms.Admin) error {
		queue, err := c.name.resolve(ctx, home)
		if err == nil && !slices.Contains(queues, queue) {
			queues = append(queues, queue)
		}
		return err
	})
	return queues, err
}

var errEnough = errors.New("no more is wanted")

// inspect yields messages with their states.
func (c *browseCommand) inspect(ctx context.Context, node *jms.Node, answered func()) iter.Seq2[jms.MessageInfo, error] {
	cfg := jms.InspectConfig{IDs: c.ids(), Selector: c.Choice.selector(), Progress: answered}
	for _, state := range c.State {
		cfg.States = append(cfg.States, jms.MessageState(state))
	}
	return func(yield func(jms.MessageInfo, error) bool) {
		err := c.Target.atEachHome(node, func(home *jms.Admin) error {
			queue, err := c.name.resolve(ctx, home)
			if err != nil {
				return err
			}
			for m, err := range home.Inspect(ctx, queue, cfg) {
				if err != nil {
					return advise(err)
				}
				if !yield(m, nil) {
					return errEnough
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) {
			yield(jms.MessageInfo{}, err)
		}
	}
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/jms"
)

type getCommand struct {
	Client       clientFlags   `embed:""`
	Selector     string        `placeholder:"SQL" help:"Take only the messages that match."`
	Count        *uint64       `placeholder:"N" help:"Exit after this many messages."`
	Idle         time.Duration `placeholder:"TIME" help:"Exit 0 once no message has come for this long."`
	Subscription string        `placeholder:"NAME" help:"Use this durable subscription to the topic."`
}

// Validate refuses a command line that cannot work.
func (c *getCommand) Validate(parsed *kong.Context) error { return c.Client.check(parsed) }

// Run prints each message, and only then acknowledges it.
func (c *getCommand) Run(ctx context.Context, std *streams) error {
	node, from, err := c.Client.open(std)
	if err != nil {
		return err
	}
	defer node.Close()
	consumer, err := node.Consume(ctx, from, jms.ConsumerConfig{Selector: c.Selector, Subscription: c.Subscription, Durable: c.Subscription != ""})
	if err != nil {
		return err
	}
	defer consumer.Close()
	acking, release := withGrace(ctx)
	defer release()
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	idle := cmp.Or(c.Idle, 1<<62)
	silence := time.AfterFunc(idle, stop)
	defer silence.Stop()
	if err := consumer.WaitHomes(waiting, 1); err != nil {
		return withLinkTrouble(fmt.Errorf("reached no home of %s: %w", from, err), node)
	}
	std.note("attached to %s", from)
	out := newOutput(std, c.Client.Lines.Format)
	for n := uint64(0); c.Count == nil || n < *c.Count; n++ {
		silence.Reset(idle)
		d, err := consumer.Receive(waiting)
		silence.Stop()
		if err != nil && waiting.Err() != nil {
			break
		}
		if err != nil {
			return err
		}
		if err := cmp.Or(out.printMessage(d.Message), out.flush()); err != nil {
			return err
		}
		if err := d.Ack(acking); err != nil {
			return &lossError{1, "printed, but perhaps not acknowledged", err}
		}
	}
	return nil
}

package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/text/unicode/norm"

	"github.com/skeinmq/skein/jms"
)

// answerTime is how long a home may take to answer, however short --idle is.
const answerTime = 2 * time.Second

type getCommand struct {
	Client       clientFlags   `embed:""`
	Choice       choiceFlags   `embed:""`
	Idle         time.Duration `type:"limit" placeholder:"TIME" help:"Exit 0 once no message has come for this long, such as 2s; or fail, if no home was reached."`
	Timeout      time.Duration `type:"timeout" placeholder:"TIME" help:"Fail once a replica set has had no leader for this long (default: 30s; with --idle, that time but at least 5s)."`
	Subscription *string       `placeholder:"NAME" help:"Use this durable subscription, which collects the topic's messages between runs. Another topic or selector empties it, unless the node declares it."`
	ClientID     string        `placeholder:"ID" help:"That subscription's client id."`
	Shared       bool          `help:"That subscription is shared: its consumers divide its messages."`
	NoLocal      bool          `help:"That subscription skips what its consumer's own node sends."`
}

// Help follows the summary in --help.
func (*getCommand) Help() string {
	return `Runs until interrupted, unless given --count or --idle. A message is acknowledged only after its line is written, so a crash may repeat lines. In the text format a newline is printed as \n, and a message that is neither text nor bytes as an envelope.

Examples:

	skein get queue:orders --peer tcp://127.0.0.1:7400 --idle 2s
	skein get queue:orders --peer tcp://127.0.0.1:7400 --selector "region = 'eu'" --count 1
	skein get 'topic:prices.*' --peer tcp://127.0.0.1:7400 --subscription audit -f envelope`
}

// Validate refuses a command line that cannot work.
func (c *getCommand) Validate(parsed *kong.Context) error {
	switch {
	case c.Idle < 0:
		return errors.New("--idle cannot be negative")
	case c.Timeout < 0 || c.Timeout == 0 && isGiven(parsed, "timeout"):
		return errors.New("--timeout must be more than zero")
	case c.Client.Destination.isExchange():
		return errors.New("an exchange holds no messages: get from a queue that is bound to it")
	case c.Subscription != nil && strings.TrimSpace(*c.Subscription) == "":
		return errors.New("--subscription cannot be empty")
	case c.Subscription != nil && !c.Client.Destination.IsTopic():
		return errors.New("--subscription is only for a topic")
	case c.Subscription == nil && (c.ClientID != "" || c.Shared || c.NoLocal):
		return errors.New("--client-id, --shared and --no-local need --subscription")
	}
	return cmp.Or(c.Choice.check(), c.Client.check(parsed))
}

func isGiven(parsed *kong.Context, name string) bool {
	return slices.ContainsFunc(parsed.Flags(), func(flag *kong.Flag) bool { return flag.Name == name && flag.Set })
}

// Run prints messages until the flags or ctx say to stop.
func (c *getCommand) Run(ctx context.Context, std *streams) error {
	alive, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	acking, release := withGrace(ctx)
	defer release()

	std.warn(nameWarning(c.Client.Destination.Destination))
	err := c.Client.use(alive, std, fail, func(node *jms.Node) error {
		consumer, err := c.attach(alive, std, node)
		if err != nil {
			return err
		}
		defer consumer.Close()
		defer consumer.watchForDeletion(alive, c.Client.Destination.Destination)()
		return c.print(alive, acking, std, consumer)
	})
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		return nil // what was not printed is still at its home
	}
	return err
}

// attach returns a consumer that a home has taken.
func (c *getCommand) attach(ctx context.Context, std *streams, node *jms.Node) (*source, error) {
	from, cfg := c.Client.Destination.Destination, jms.ConsumerConfig{Selector: c.Choice.selector()}
	if c.Subscription != nil {
		s := jms.Subscription{
			Name: cleanName(*c.Subscription), ClientID: cleanName(c.ClientID),
			Topic: from.Name(), Selector: strings.TrimSpace(cfg.Selector), Shared: c.Shared, NoLocal: c.NoLocal,
		}
		if err := c.Client.Target.checkSubscription(ctx, node, s); err != nil {
			return nil, err
		}
		cfg.Subscription, cfg.ClientID, cfg.Durable, cfg.Shared, cfg.NoLocal = s.Name, s.ClientID, true, s.Shared, s.NoLocal
	}
	start := time.Now()
	asking, cancel := c.attachContext(ctx, node)
	defer cancel()
	session, err := node.NewSession(jms.SessionConfig{Mode: jms.ClientAck})
	if err != nil {
		return nil, err
	}
	consumer, err := session.Consume(asking, from, cfg)
	if err != nil {
		return nil, explain(asking, err)
	}
	if len(consumer.Homes()) == 0 && ctx.Err() == nil {
		std.note("waiting for a home of %s", from)
	}
	s := &source{Consumer: consumer, node: node, std: std}
	if err := c.awaitHome(ctx, s, start); err != nil {
		return nil, err // the consumer ends with its node
	}
	s.isReplicated() // find out now, while a link is up
	std.note("attached to %s", from)
	return s, nil
}

// cleanName returns a name in the form that nodes compare.
func cleanName(text string) string { return norm.NFC.String(strings.TrimSpace(text)) }

// print writes each message, and only then acknowledges it. It receives one message at a
// time, so that a stalled output does not keep further messages from other consumers.
func (c *getCommand) print(ctx, acking context.Context, std *streams, consumer *source) (err error) {
	b := &batch{out: newOutput(std, c.Client.Format), acking: acking}
	for printed := uint64(0); err == nil && c.Choice.wants(printed); {
		err = c.fill(ctx, consumer, b, printed)
		printed += uint64(len(b.printed))
		b.acknowledge()
	}
	if b.unsure > 0 {
		std.note("%s printed, and may be delivered again: %v", plural(b.unsure, "message"), b.cause)
	}
	if errors.Is(err, jms.ErrEmpty) {
		return nil
	}
	return explain(ctx, err)
}

// fill waits for a message, and prints it and then any others that are ready, for up to
// batchTime. It does not wait for further messages: on an ordered queue, those may be
// waiting for this batch's Ack.
func (c *getCommand) fill(ctx context.Context, consumer *source, b *batch, printed uint64) error {
	d, err := c.receive(ctx, consumer)
	if err != nil {
		return err
	}
	length := batchTime
	if consumer.replicated {
		length = replicatedBatchTime
	}
	window, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	for {
		if err := b.print(d); err != nil {
			return err
		}
		printed++
		if b.full() || !c.Choice.wants(printed) {
			return nil
		}
		d, err = consumer.TryReceive(window)
		if errors.Is(err, jms.ErrEmpty) || errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// receive returns the next message, or [jms.ErrEmpty] once --idle has passed.
func (c *getCommand) receive(ctx context.Context, consumer *source) (*jms.Delivery, error) {
	for {
		silence, cancel := context.WithTimeout(ctx, cmp.Or(c.Idle, homeCheck))
		d, err := consumer.Receive(silence)
		cancel()
		switch {
		case ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded):
			return d, err
		case c.Idle > 0 && consumer.isReplicated():
			return c.askLeader(ctx, consumer)
		case c.Idle > 0:
			return askHome(ctx, consumer.Consumer)
		}
		if err := c.awaitHome(ctx, consumer, time.Now()); err != nil {
			return nil, err
		}
	}
}

// askHome asks the home for a message after --idle has passed in silence, so that a slow
// home is not mistaken for an empty one.
func askHome(ctx context.Context, consumer *jms.Consumer) (*jms.Delivery, error) {
	asking, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	d, err := consumer.TryReceive(asking)
	if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		return nil, jms.ErrEmpty
	}
	return d, err
}

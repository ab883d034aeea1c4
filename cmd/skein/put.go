package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/jms"
)

// maxUnconfirmed bounds how far put reads ahead of the confirmations.
const maxUnconfirmed = 4096

type putCommand struct {
	Client   clientFlags   `embed:""`
	Key      *string       `placeholder:"KEY" help:"The routing key, by which exchange:NAME chooses queues."`
	Priority *int          `placeholder:"N" help:"From 0 to 9, which goes first (default: 4)."`
	Property []property    `placeholder:"NAME=VALUE" sep:"none" help:"Set on each message. n=5, x=2.5 and ok=true are typed; all else is a string, as is 'zip=\"10115\"'. May repeat."`
	TTL      time.Duration `type:"limit" placeholder:"TIME" help:"Let each message expire after this long, such as 1h."`
	Delay    time.Duration `placeholder:"TIME" help:"Keep each message from consumers for this long."`
	Group    exactText     `placeholder:"NAME" help:"Put each message in this message group, which an ordered queue delivers one at a time."`
	IDs      idFlags       `embed:""`
	Timeout  time.Duration `type:"timeout" default:"30s" placeholder:"TIME" help:"Fail once a line has waited this long with none confirmed (default: 30s)."`
}

// Help follows the summary in --help.
func (*putCommand) Help() string {
	return `Each line is one persistent text message, or bytes if it is not UTF-8. A restart of the home loses and repeats none. Exits 0 once every line is confirmed, and otherwise says how many were. A line whose id is in the destination's dedup window is confirmed, is not stored again, and is counted on standard error.

Examples:

	skein put queue:orders --peer tcp://127.0.0.1:7400 < orders.txt
	echo 71.20 | skein put topic:prices.eu --peer tcp://127.0.0.1:7400 --property unit=EUR --ttl 1m
	echo 1042 | skein put exchange:events --peer tcp://127.0.0.1:7400 --key order.paid
	skein put queue:orders --peer tcp://127.0.0.1:7400 --id-prefix monday- --group ann < monday.txt`
}

// Validate refuses a command line that cannot work.
func (c *putCommand) Validate(parsed *kong.Context) error {
	switch {
	case c.Priority != nil && (*c.Priority < 0 || *c.Priority > 9):
		return errors.New("--priority is from 0 to 9")
	case c.Key != nil && (c.Client.Destination.isQueue() || c.Client.Destination.IsTopic()):
		return errors.New("--key is only for exchange:NAME")
	case c.Timeout <= 0:
		return errors.New("--timeout must be more than zero")
	case c.TTL < 0 || c.Delay < 0:
		return errors.New("--ttl and --delay cannot be negative")
	case c.TTL > 0 && c.TTL <= c.Delay:
		return errors.New("--ttl must be longer than --delay, or every message expires unseen")
	}
	return cmp.Or(c.IDs.check(), c.Client.check(parsed))
}

// A sentLine is a line of input that awaits its confirmation.
type sentLine struct {
	number  int
	receipt *jms.Receipt
}

// Run sends the input, and waits for each confirmation.
func (c *putCommand) Run(ctx context.Context, std *streams) error {
	sending, release := withGrace(ctx)
	defer release()
	sending, fail := context.WithCancelCause(sending)
	defer fail(nil)
	if c.Key != nil {
		std.warn(inFlag("key", cmp.Or(lint.Variable(*c.Key), lint.RoutingKey(*c.Key))))
	}
	std.warn(inFlag("group", c.Group.warning()), inFlag("id", c.IDs.ID.warning()), inFlag("id-prefix", c.IDs.IDPrefix.warning()))
	return c.Client.use(sending, std, fail, func(node *jms.Node) error { return c.put(ctx, sending, fail, std, node) })
}

// put reads until ctx ends, and waits for confirmations until sending does.
func (c *putCommand) put(ctx, sending context.Context, fail func(error), std *streams, node *jms.Node) error {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(sending, stop)
	in := newInput(reading, std.in, c.Client.Format, jms.MaxMessageSize)
	in.remedy = "no message can be larger"
	sent := make(chan sentLine, maxUnconfirmed)
	var inputErr error
	go func() {
		defer close(sent)
		inputErr = c.send(sending, node, in, sent)
	}()

	var confirmed, unknown uint64
	var first error
	var repeats repeatTally
	stalled := fmt.Errorf("no progress in %s", c.Timeout)
	for line := range sent {
		stall := time.AfterFunc(c.Timeout, func() { fail(stalled) })
		err := line.receipt.Wait(sending)
		stall.Stop()
		if err == nil {
			confirmed++
			repeats.add(line)
			continue
		}
		if errors.Is(err, jms.ErrOutcomeUnknown) {
			unknown++
		}
		if first == nil {
			first = fmt.Errorf("line %d: %w", line.number, explain(sending, err))
			if errors.Is(err, jms.ErrUnroutable) {
				first = fmt.Errorf(`%w (compare --key and --property with "skein admin list bindings")`, first)
			}
			fail(first)
		}
	}
	repeats.tell(std)
	if err := cmp.Or(first, inputErr); err != nil {
		return &lossError{confirmed, fmt.Sprintf("confirmed, and %d of unknown outcome", unknown), err}
	}
	return nil
}

// send starts each line on its way, until the input ends or is interrupted.
func (c *putCommand) send(ctx context.Context, node *jms.Node, in *input, sent chan<- sentLine) error {
	for first := true; ; first = false {
		frames, err := in.next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, errInterrupted):
			return context.Cause(ctx) // nil after Ctrl-C, while the grace lasts
		case err != nil:
			return err
		}
		m, err := c.message(frames[len(frames)-1])
		if err != nil {
			return in.atLine(err)
		}
		if c.IDs.ID != "" && !first {
			return in.atLine(errSharedID)
		}
		c.stamp(m)
		repeat := c.IDs.stamp(m, in.line)
		receipt, err := node.SendAsync(ctx, c.Client.Destination.Destination, m, append(c.options(), repeat)...)
		if err != nil {
			return in.atLine(explain(ctx, err))
		}
		sent <- sentLine{in.line, receipt}
	}
}

func (c *putCommand) message(frame []byte) (*codec.Message, error) {
	switch {
	case c.Client.Format == formatEnvelope:
		return codec.Unmarshal(frame)
	case utf8.Valid(frame):
		return codec.Text(string(frame)), nil
	}
	return codec.Bytes(frame), nil
}

// stamp sets on m what the flags give, in place of anything that an envelope had.
func (c *putCommand) stamp(m *codec.Message) {
	for _, p := range c.Property {
		m.SetProperty(p.name, p.value)
	}
	if c.Group != "" {
		m.SetProperty(jms.GroupID, codec.StringValue(string(c.Group)))
	}
	if c.Key != nil {
		m.RoutingKey = *c.Key
	}
	if c.Priority != nil {
		m.SetPriority(*c.Priority)
	}
}

func (c *putCommand) options() (options []jms.SendOption) {
	if c.TTL > 0 {
		options = append(options, jms.TimeToLive(c.TTL))
	}
	if c.Delay > 0 {
		options = append(options, jms.Delay(c.Delay))
	}
	return options
}

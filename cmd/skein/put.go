package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

type putCommand struct {
	Client   clientFlags       `embed:""`
	Priority *int              `placeholder:"N" help:"From 0 to 9 (default: 4)."`
	Property map[string]string `placeholder:"K=V" mapsep:"none" help:"Typed as JSON if it is JSON, as in n=5 or 'zip=\"10115\"'; else a string. May repeat."`
	TTL      time.Duration     `placeholder:"TIME" help:"Expire after this long."`
	Delay    time.Duration     `placeholder:"TIME" help:"Keep from consumers for this long."`
	Timeout  time.Duration     `default:"30s" placeholder:"TIME" help:"Fail after this long with no progress (default: 30s)."`
}

// Validate refuses a command line that cannot work.
func (c *putCommand) Validate(parsed *kong.Context) error {
	if c.Timeout <= 0 || c.TTL < 0 || c.Delay < 0 {
		return errors.New("--timeout must be positive, and --ttl and --delay not negative")
	}
	return c.Client.check(parsed)
}

// Run sends the input, and waits for each confirmation.
func (c *putCommand) Run(ctx context.Context, std *streams) error {
	properties, err := c.properties()
	if err != nil {
		return fmt.Errorf("--property: %w", err)
	}
	node, to, err := c.Client.open(std)
	if err != nil {
		return err
	}
	defer node.Close()
	sending, release := withGrace(ctx)
	defer release()
	sending, fail := context.WithCancelCause(sending)
	defer fail(nil)
	reading, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(sending, stop)
	in := newInput(reading, std.in, c.Client.Lines.Format, jms.MaxMessageSize)

	receipts := make(chan *jms.Receipt, 4096)
	var inputErr error
	go func() {
		defer close(receipts)
		for inputErr == nil {
			var m *codec.Message
			if m, inputErr = c.next(in, properties); inputErr != nil {
				return
			}
			r, err := node.SendAsync(sending, to, m, c.options()...)
			if err != nil {
				inputErr = in.atLine(err)
				return
			}
			receipts <- r
		}
	}()
	var confirmed, unknown uint64
	for r := range receipts {
		stall := time.AfterFunc(c.Timeout, func() { fail(fmt.Errorf("no home of %s confirmed in %s", to, c.Timeout)) })
		err := r.Wait(sending)
		stall.Stop()
		if err == nil {
			confirmed++
			continue
		}
		if fail(err); errors.Is(err, jms.ErrOutcomeUnknown) {
			unknown++
		}
	}
	if errors.Is(inputErr, io.EOF) || errors.Is(inputErr, errInterrupted) {
		inputErr = nil
	}
	if err := cmp.Or(context.Cause(sending), inputErr); err != nil {
		return &lossError{confirmed, fmt.Sprintf("confirmed, %d of unknown outcome", unknown), withLinkTrouble(err, node)}
	}
	return nil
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

// properties returns a message that has those of --property.
func (c *putCommand) properties() (*codec.Message, error) {
	values := make(map[string]any)
	for name, text := range c.Property {
		if values[name] = text; json.Valid([]byte(text)) {
			values[name] = json.RawMessage(text)
		}
	}
	line, err := json.Marshal(map[string]any{"properties": values})
	if err != nil {
		return nil, err
	}
	frames, err := parseEnvelope(line)
	if err != nil {
		return nil, err
	}
	return codec.Unmarshal(frames[0])
}

func (c *putCommand) next(in *input, properties *codec.Message) (m *codec.Message, err error) {
	frames, err := in.next()
	if err != nil {
		return nil, err
	}
	switch line := frames[len(frames)-1]; {
	case in.format == formatEnvelope:
		if m, err = codec.Unmarshal(line); err != nil {
			return nil, in.atLine(err)
		}
	case utf8.Valid(line):
		m = codec.Text(string(line))
	default:
		m = codec.Bytes(line)
	}
	for name, value := range properties.Properties() {
		m.SetProperty(name, value)
	}
	if c.Priority != nil {
		m.SetPriority(*c.Priority)
	}
	return m, nil
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/internal/quantity"
	"github.com/skeinmq/skein/pattern/rpc"
)

type callCommand struct {
	Method    *string        `arg:"" optional:"" help:"The method. Without it, the server's methods are listed."`
	JSON      *string        `arg:"" optional:"" name:"json" help:"The value to send. Without it, each value on standard input is one call, or one item of a stream."`
	Endpoints endpointFlags  `embed:""`
	Property  []property     `placeholder:"NAME=VALUE" sep:"none" help:"Send as metadata. n=5, x=2.5 and ok=true are typed; all else is a string, as is 'zip=\"10115\"'. May repeat."`
	Kind      methodKind     `placeholder:"WORD" help:"For a server that does not list its methods: unary (the default), server_stream, client_stream or bidi_stream."`
	Codec     valueCodec     `placeholder:"WORD" help:"For a server that does not list its methods: msgpack (the default) or json."`
	All       bool           `help:"Ask every server, and print a line for each. For unary methods."`
	Peers     quantity.Count `placeholder:"N" help:"With --all, wait for this many servers (default: one for each --connect)."`
	Timeout   time.Duration  `type:"timeout" default:"5s" placeholder:"TIME" help:"How long to wait for a server, and for each reply (default: 5s). Only if given does it bound a whole stream."`
	Socket    socketFlags    `embed:""`

	timeoutGiven bool
}

// Help follows the summary in --help.
func (*callCommand) Help() string {
	return `Prints each reply, or each item of a stream, as one line of JSON. Give {} to a method that takes no value. Put -- before a negative number. Ctrl-C cancels the call.

Examples:

	skein call --connect tcp://127.0.0.1:5555
	skein call --connect tcp://127.0.0.1:5555 shop.Place '{"Item":"tea"}' --property region=eu
	seq 100 | skein call --connect ipc://rpc math.Sum --kind client_stream
	skein call --connect tcp://10.0.0.1:5555 --connect tcp://10.0.0.2:5555 --all cache.Size {}`
}

// Validate refuses a command line that cannot work.
func (c *callCommand) Validate(parsed *kong.Context) error {
	c.timeoutGiven = isTimeoutTyped(parsed)
	switch {
	case c.Timeout <= 0:
		return errors.New("--timeout must be more than zero")
	case c.Method == nil && (c.All || c.Kind != "" || c.Codec != ""):
		return errors.New("--all, --kind and --codec need a method")
	case c.Method != nil && strings.TrimSpace(*c.Method) == "":
		return errors.New("the method cannot be empty: leave it out to list the methods")
	case c.Peers > 0 && !c.All:
		return errors.New("--peers needs --all")
	case c.JSON != nil:
		if err := checkJSON([]byte(*c.JSON)); err != nil {
			return err
		}
	}
	return cmp.Or(c.Endpoints.check(), c.Socket.check(parsed))
}

// A caller is a callCommand that has its client.
type caller struct {
	*callCommand
	std      *streams
	client   *rpc.Client
	metadata rpc.Option
	guessed  bool // Kind or Codec is a default, which no listing has confirmed
}

// Run lists the methods, or calls one.
func (c *callCommand) Run(ctx context.Context, std *streams) error {
	cfg, err := c.Socket.config(std, c.Endpoints.all())
	if err != nil {
		return err
	}
	alive, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	m := newMonitor(std, c.Endpoints, fail)
	if !c.All {
		m.note = func(string, ...any) {} // a failed call's error has the reason
	}
	cfg.OnEvent = m.observe
	client := rpc.NewClient(rpc.ClientConfig{Socket: cfg})
	defer client.Close()
	if _, err := c.Endpoints.attach(std, client); err != nil {
		return err
	}
	metadata := rpc.Metadata{}
	for _, p := range c.Property {
		metadata[p.name] = p.value
	}

	err = (&caller{callCommand: c, std: std, client: client, metadata: rpc.WithMetadata(metadata)}).run(alive)
	switch {
	case err == nil, errors.Is(err, errInterrupted) && ctx.Err() != nil: // no call was in progress
		return nil
	default:
		return cmp.Or(context.Cause(alive), err)
	}
}

func (c *caller) run(ctx context.Context) error {
	if c.Method == nil {
		return c.printMethods(ctx)
	}
	if err := c.lookUpMethod(ctx); err != nil {
		return err
	}
	switch kind := rpc.Kind(c.Kind); {
	case c.All && kind != rpc.KindUnary:
		return fmt.Errorf("--all is for unary methods, and %s is a %s", *c.Method, kind)
	case c.All:
		if err := c.awaitAll(ctx); err != nil {
			return err
		}
		return c.forEachValue(ctx, c.askAll)
	case kind == rpc.KindUnary:
		return c.forEachValue(ctx, c.ask)
	case kind == rpc.KindServerStream:
		return c.forEachValue(ctx, c.receiveStream)
	}
	return c.sendStream(ctx)
}

// forEachValue makes a call with each value, one after another.
func (c *caller) forEachValue(ctx context.Context, call func(context.Context, encodedValue) error) error {
	values := c.values(ctx)
	for first := true; ; first = false {
		value, err := values.next()
		switch {
		case errors.Is(err, io.EOF) && first:
			// Do not call with an empty value unless asked to: the input may be empty by
			// mistake.
			return errors.New("standard input has no value: give one after the method, or {} if it takes none")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		if err := call(ctx, value); err != nil {
			return values.blame(err)
		}
	}
}

func (c *caller) unary() rpc.Method[encodedValue, encodedValue] {
	return rpc.Method[encodedValue, encodedValue]{Name: *c.Method, Codec: c.Codec.rpcCodec()}
}

func (c *caller) ask(ctx context.Context, value encodedValue) error {
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	reply, err := c.unary().Call(ctx, c.client, value, c.metadata)
	if err != nil {
		return c.explain(ctx, err)
	}
	return c.print(reply)
}

// withTimeout applies --timeout. For "none" it sets no deadline at all, since the server's
// handler would see even a distant one.
func (c *caller) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.Timeout == forever {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, c.Timeout)
}

func (c *caller) print(value encodedValue) error {
	text, err := c.Codec.toJSON(value)
	if err != nil {
		return err
	}
	return c.std.writeJSON(text)
}

// explain returns the error of a call in the command's words, with its details. The
// context is the one that the call was given.
func (c *caller) explain(ctx context.Context, err error) error {
	e, ok := errors.AsType[*rpc.Error](err)
	if !ok {
		return err
	}
	fromServer := e.Unwrap() == nil
	if e.Code == rpc.DeadlineExceeded && !fromServer {
		return c.timedOut(e.Unwrap())
	}
	if e.Code == rpc.DeadlineExceeded && pastDeadline(ctx) {
		return c.timedOut(context.DeadlineExceeded) // the server shares the deadline, and noticed first
	}
	text := fmt.Sprintf("%s: %s", e.Code, e.Message)
	if details := detailsJSON(e); details != nil {
		text += "; details: " + string(details)
	}
	if c.guessed && fromServer && errors.Is(e, rpc.ErrNotHandled) && (e.Code == rpc.Unimplemented || e.Code == rpc.InvalidArgument) {
		text += " (the server has not listed the method, so it may need --kind or --codec)"
	}
	return errors.New(text)
}

// pastDeadline compares ctx's deadline with the clock, since a context ends a moment after
// its deadline.
func pastDeadline(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= 0
}

func (c *caller) timedOut(err error) error {
	// The rest of the error's text, if there is any, says why there is no server.
	reason := strings.TrimPrefix(err.Error(), context.DeadlineExceeded.Error())
	return fmt.Errorf("timed out: the call did not end within %s%s", c.Timeout, reason)
}

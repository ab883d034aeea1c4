package main

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/socket"
)

// emptyPollInterval is how often a command that is stopping checks whether its socket is
// empty.
const emptyPollInterval = 10 * time.Millisecond

type recvCommand struct {
	Type      socketType    `arg:"" help:"pull, sub, dealer, router or pair."`
	Endpoints endpointFlags `embed:""`
	Lines     formatFlags   `embed:""`
	Count     *uint64       `placeholder:"N" help:"Exit after this many messages."`
	Idle      time.Duration `type:"limit" placeholder:"TIME" help:"Exit 0 once no message has come for this long, such as 2s."`
	Subscribe []string      `placeholder:"PREFIX" sep:"none" help:"For sub: take only messages that start with this. May repeat (default: take all)."`
	Socket    socketFlags   `embed:""`
}

// Help follows the summary in --help.
func (*recvCommand) Help() string {
	return `Runs until interrupted, unless given --count or --idle. In the text format, frames are joined by tabs, after the sender's identity for a router, and a newline is printed as \n. To keep or resend messages exactly, use --format frames.

Examples:

	skein recv pull --bind 'tcp://*:5555' --count 100
	skein recv sub --connect tcp://feed:5556 --subscribe prices.
	skein recv pull --bind ipc://jobs -f envelope | jq .body`
}

// Validate refuses a command line that cannot work.
func (c *recvCommand) Validate(parsed *kong.Context) error {
	switch {
	case len(c.Subscribe) > 0 && c.Type != "sub":
		return errors.New("--subscribe is only for sub")
	case c.Count != nil && *c.Count == 0:
		return errors.New("--count cannot be zero: leave it out for no limit")
	case c.Idle < 0:
		return errors.New("--idle cannot be negative")
	}
	return cmp.Or(c.Type.checkAmong("pull", "sub", "dealer", "router", "pair"), c.Endpoints.check(), c.Socket.check(parsed))
}

// Run prints messages until the flags or ctx say to stop.
func (c *recvCommand) Run(ctx context.Context, std *streams) error {
	cfg, err := c.Socket.config(std, c.Endpoints.all())
	if err != nil {
		return err
	}
	alive, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	l := newLink(c.Type, cfg, newMonitor(std, c.Endpoints, fail))
	defer l.Close()
	if sub, ok := l.Socket.(subscriber); ok {
		prefixes := c.Subscribe
		if len(prefixes) == 0 {
			prefixes = []string{""}
		}
		for _, prefix := range prefixes {
			if err := sub.Subscribe(prefix); err != nil {
				return err
			}
		}
	}
	if err := l.attach(std, c.Endpoints); err != nil {
		return err
	}

	p := printer{from: l.Socket.(receiver), out: newOutput(std, c.Lines.Format), left: math.MaxUint64}
	p.out.routed = c.Type == "router"
	if c.Count != nil {
		p.left = *c.Count
	}
	if err := p.run(alive, c.Idle); err != nil {
		return err
	}
	if p.left > 0 {
		if err := p.printRemaining(l); err != nil {
			return err
		}
	}
	_ = l.Close()
	switch n := l.Stats().In.Dropped.Closed; {
	case ctx.Err() == nil && alive.Err() != nil:
		return context.Cause(alive)
	case n > 0 && p.left > 0:
		return &lossError{n, "received and not printed", errors.New("a peer went on sending")}
	case n > 0 && c.Type != "sub": // a subscriber never expects to see the end
		std.note("dropped %s received past --count", plural(n, "message"))
	}
	return nil
}

// A printer moves messages from a socket to the output.
type printer struct {
	from receiver
	out  *output
	left uint64 // of --count
}

// run prints until the count is reached, idle passes in silence, or ctx ends.
func (p *printer) run(ctx context.Context, idle time.Duration) error {
	for {
		if err := p.printWaiting(ctx); err != nil || p.left == 0 || ctx.Err() != nil {
			return err
		}
		var silence <-chan time.Time
		if idle > 0 {
			silence = time.After(idle)
		}
		select {
		case <-p.from.Readable():
		case <-ctx.Done():
		case <-silence:
			return nil
		}
	}
}

// printWaiting prints the messages that have arrived, and flushes.
func (p *printer) printWaiting(ctx context.Context) error {
	for ; p.left > 0 && ctx.Err() == nil; p.left-- {
		msg, err := p.from.TryRecv()
		if errors.Is(err, socket.ErrWouldBlock) {
			break
		}
		if err == nil {
			err = p.out.print(msg.Frames)
		}
		if err != nil {
			return err
		}
	}
	return p.out.flush()
}

// printRemaining disconnects from the peers, and prints what they had already written. Only
// the time spent waiting for the peers counts against the grace period, so that a slow
// reader of the output does not cause messages to be lost.
func (p *printer) printRemaining(l *link) error {
	l.leave()
	for waited := time.Duration(0); ; {
		if err := p.printWaiting(context.Background()); err != nil || p.left == 0 || l.receivedAll() || waited > gracePeriod {
			return err
		}
		start := time.Now()
		select {
		case <-p.from.Readable():
		case <-time.After(emptyPollInterval):
		}
		waited += time.Since(start)
	}
}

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

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/socket"
)

// subscribeQuietTime is how long a publisher's subscriptions must stay the same before it
// starts to send. A subscriber sends its prefixes one by one, and nothing shows which is
// the last.
const subscribeQuietTime = 50 * time.Millisecond

type sendCommand struct {
	Type      socketType    `arg:"" help:"push, pub, dealer or pair."`
	Endpoints endpointFlags `embed:""`
	Lines     formatFlags   `embed:""`
	Peers     int           `default:"1" placeholder:"N" help:"Wait for this many peers before the first message; for pub, peers that have subscribed (default: 1)."`
	Timeout   time.Duration `type:"limit" placeholder:"TIME" help:"Fail when one wait for a peer lasts this long, such as 30s (default: never)."`
	Socket    socketFlags   `embed:""`
}

// Help follows the summary in --help.
func (*sendCommand) Help() string {
	return `Waits for a peer, and exits 0 only once every line is written and the peers have read it. A pub waits for its first subscription, goes no faster than its slowest subscriber, and says how many lines had none.

Examples:

	seq 100 | skein send push --connect tcp://127.0.0.1:5555
	printf 'prices.eu\t42\n' | skein send pub --bind 'tcp://*:5556' -f frames
	echo '{"body":"hello"}' | skein send push --bind ipc://jobs -f envelope`
}

// Validate refuses a command line that cannot work.
func (c *sendCommand) Validate(parsed *kong.Context) error {
	switch {
	case c.Peers < 1 || c.Type == "pair" && c.Peers > 1:
		return errors.New("--peers must be 1 or more, and for a pair just 1")
	case c.Timeout < 0:
		return errors.New("--timeout cannot be negative")
	}
	return cmp.Or(c.Type.checkAmong("push", "pub", "dealer", "pair"), c.Endpoints.check(), c.Socket.check(parsed))
}

// Run sends until the input ends or ctx does, and then flushes.
func (c *sendCommand) Run(ctx context.Context, std *streams) error {
	cfg, err := c.Socket.config(std, c.Endpoints.all())
	if err != nil {
		return err
	}
	cfg.Overflow, cfg.Immediate = socket.Wait, true
	sending, release := withGrace(ctx)
	defer release()
	sending, fail := context.WithCancelCause(sending)
	defer fail(nil)
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	context.AfterFunc(sending, stopReading)

	l := newLink(c.Type, cfg, newMonitor(std, c.Endpoints, fail))
	defer l.Close()
	if err := l.attach(std, c.Endpoints); err != nil {
		return err
	}
	if r, ok := l.Socket.(receiver); ok {
		go discard(sending, r)
	}

	unsent, err := c.sendAll(sending, l, newInput(reading, std.in, c.Lines.Format, cfg.MaxMessageSize))
	if unsent > 0 {
		fail(err) // the wait that failed is not repeated
	}
	flushErr := c.wait(sending, l.Shutdown)
	stats := l.Stats()
	if n := stats.Out.Dropped.NoPeer; n > 0 {
		std.note("%s had no subscriber", plural(n, "line"))
	}
	if n := stats.In.Accepted; n > 0 && c.Type != "pub" {
		std.note("ignored %s from peers", plural(n, "message"))
	}
	if errors.Is(err, errInterrupted) && unsent == 0 { // by Ctrl-C, or by a refusal
		err = nil
		if ctx.Err() == nil {
			err = context.Cause(sending)
		}
	}
	switch lost := unsent + unwritten(stats); {
	case lost > 0:
		return &lossError{lost, "not written", cmp.Or(err, flushErr, errors.New("a peer left"))}
	case err == nil && flushErr != nil:
		return &lossError{stats.Out.Delivered, "written, but perhaps not all read", flushErr}
	}
	return err
}

// sendAll sends the input. If the socket fails it, unsent counts the lines
// that had been read.
func (c *sendCommand) sendAll(ctx context.Context, l *link, in *input) (unsent uint64, err error) {
	out := l.Socket.(sender)
	for first := true; ; first = false {
		frames, err := in.next()
		if errors.Is(err, io.EOF) {
			return 0, nil
		}
		if err != nil {
			return 0, err
		}
		if c.Type == "pub" && c.Lines.Format == formatEnvelope {
			if frames, err = withTopic(frames); err != nil {
				return 0, in.atLine(err)
			}
		}
		if first {
			err = c.wait(ctx, func(ctx context.Context) error { return c.waitForPeers(ctx, l) })
		}
		if err == nil {
			err = out.TrySend(frames...)
		}
		if errors.Is(err, socket.ErrWouldBlock) {
			err = c.wait(ctx, func(ctx context.Context) error { return out.Send(ctx, frames...) })
		}
		if errors.Is(err, socket.ErrLimit) {
			return 0, in.atLine(err)
		}
		if err != nil {
			return 1 + in.buffered(), fmt.Errorf("stopped at line %d: %w", in.line, err)
		}
	}
}

// wait runs a call that waits for peers within --timeout, and returns why it
// failed in the user's terms.
func (c *sendCommand) wait(ctx context.Context, call func(context.Context) error) error {
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("timed out after waiting %s for a peer", c.Timeout))
		defer cancel()
	}
	err := call(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if shutdown, ok := errors.AsType[*socket.ShutdownError](err); ok {
		return shutdown.Err
	}
	return err
}

func (c *sendCommand) waitForPeers(ctx context.Context, l *link) error {
	if err := l.WaitPeers(ctx, c.Peers); err != nil || c.Type != "pub" {
		return err
	}
	before := 0
	return poll(ctx, subscribeQuietTime, func() bool {
		subscribers, prefixes := 0, 0
		for _, peer := range l.Stats().Peers {
			subscribers += min(peer.Subscriptions, 1)
			prefixes += peer.Subscriptions
		}
		unchanged := prefixes == before
		before = prefixes
		return unchanged && subscribers >= c.Peers
	})
}

// withTopic puts a lone envelope's topic before it, as Pub.SendMessage does.
func withTopic(frames [][]byte) ([][]byte, error) {
	m, err := codec.Unmarshal(frames[0])
	if len(frames) > 1 || err != nil {
		return frames, nil //nolint:nilerr // a plain message goes as it is
	}
	if m.Destination == "" {
		return nil, errors.New(`no topic: add "header":{"destination":"topic:NAME"}`)
	}
	return [][]byte{[]byte(strings.TrimPrefix(m.Destination, "topic:")), frames[0]}, nil
}

// discard reads and ignores what peers send back. Otherwise a peer that answers would
// block, and stop reading.
func discard(ctx context.Context, r receiver) {
	for {
		if _, err := r.Recv(ctx); err != nil {
			return
		}
	}
}

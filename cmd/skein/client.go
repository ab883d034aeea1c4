package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/codec/selector"
	"github.com/skeinmq/skein/jms"
)

// peerFlags say which nodes a command links to, and how.
type peerFlags struct {
	Peer     []string  `required:"" placeholder:"ENDPOINT" sep:"none" help:"A node to link to, such as tcp://127.0.0.1:7400. May repeat: for a replica set, give every replica."`
	Security dialFlags `embed:""`
}

func (f *peerFlags) check(parsed *kong.Context) error {
	if s := &f.Security; s.CurveSecretFile != "" && !s.isCurveClient() {
		return errors.New("this command only dials: --curve-secret-file needs --curve-server or --curve-server-file")
	}
	return f.security().check(parsed)
}

func (f *peerFlags) security() *securityFlags { return &securityFlags{dialFlags: f.Security} }

// open starts a node that is a home of nothing, and links it to the peers. It calls fail if
// every peer refuses that node.
func (f *peerFlags) open(std *streams, fail func(error)) (*jms.Node, error) {
	cfg := jms.Config{Peers: f.Peer}
	if err := f.security().apply(&cfg.Client, std, f.Peer); err != nil {
		return nil, err
	}
	cfg.Client.OnEvent = newMonitor(std, endpointFlags{Connect: f.Peer}, fail).observe
	return jms.Open(cfg)
}

// clientFlags are those of the commands that move a destination's messages.
type clientFlags struct {
	Destination destination `arg:"" help:"Such as queue:orders or topic:prices.eu."`
	Target      targetFlags `embed:""`
	Format      format      `short:"f" default:"text" placeholder:"FORMAT" help:"What a line holds. text (the default): the body. envelope: the whole message as JSON."`
}

func (f *clientFlags) check(parsed *kong.Context) error {
	if f.Format == formatFrames {
		return errors.New("--format frames is for sockets: choose text or envelope")
	}
	return f.Target.check(parsed)
}

// use is [targetFlags.use] for a command that needs a home of its destination.
func (f *clientFlags) use(ctx context.Context, std *streams, fail func(error), job func(*jms.Node) error) error {
	return f.Target.use(std, fail, func(node *jms.Node) error {
		if err := f.Target.checkHome(ctx, node, f.Destination.Destination); err != nil {
			return err
		}
		return job(node)
	})
}

// A destination is an argument that names a queue, a topic or an exchange.
type destination struct{ jms.Destination }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *destination) UnmarshalText(text []byte) (err error) {
	d.Destination, err = jms.ParseDestination(string(text))
	return err
}

func (d *destination) isQueue() bool    { return d.Destination == jms.Queue(d.Name()) }
func (d *destination) isExchange() bool { return d.Destination == jms.Exchange(d.Name()) }

// choiceFlags say which messages to print.
type choiceFlags struct {
	selectorFlag
	countFlag `set:"counted=messages"`
}

func (f *choiceFlags) check() error { return cmp.Or(f.countFlag.check(), f.selectorFlag.check()) }

type selectorFlag struct {
	Selector *string `placeholder:"SQL" help:"Only the messages that match, as in \"region = 'eu'\"."`
}

func (f *selectorFlag) check() error {
	if f.Selector != nil && strings.TrimSpace(*f.Selector) == "" {
		// An unset variable must not take every message.
		return errors.New("--selector cannot be empty: leave it out for every message")
	}
	_, err := selector.Parse(f.selector())
	return err
}

func (f *selectorFlag) selector() string { return *cmp.Or(f.Selector, new("")) }

type countFlag struct {
	Count *uint64 `placeholder:"N" help:"Exit after this many ${counted}."`
}

func (f *countFlag) check() error {
	if f.Count != nil && *f.Count == 0 {
		return errors.New("--count cannot be zero: leave it out for no limit")
	}
	return nil
}

// wants reports whether --count leaves room for one more.
func (f *countFlag) wants(printed uint64) bool { return f.Count == nil || printed < *f.Count }

// explain rewords the error of a call that ctx ended, to give ctx's cause and
// then what the call was waiting for.
func explain(ctx context.Context, err error) error { return explainAs(ctx, err, context.Cause(ctx)) }

// explainAs is [explain] with another cause than ctx's own.
func explainAs(ctx context.Context, err, cause error) error {
	if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		return err
	}
	if awaited, ok := strings.CutSuffix(err.Error(), ": "+ctx.Err().Error()); ok || errors.Is(err, jms.ErrNoLeader) {
		return fmt.Errorf("%w: %s", cause, awaited)
	}
	return cause
}

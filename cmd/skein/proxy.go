package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

type proxyCommand struct {
	Front        []string    `required:"" placeholder:"TYPE=ENDPOINT" sep:"none" help:"One socket. Repeat it, with the same type, for more endpoints."`
	Back         []string    `required:"" placeholder:"TYPE=ENDPOINT" sep:"none" help:"The other, likewise."`
	ConnectFront bool        `help:"Connect the front, in place of binding it."`
	ConnectBack  bool        `help:"Connect the back, in place of binding it."`
	Socket       socketFlags `embed:""`
}

// Help follows the summary in --help.
func (*proxyCommand) Help() string {
	return `Binds both sockets, unless told to connect, and runs until interrupted. The usual types are router and dealer, xsub and xpub, and pull and push; sub, pub and pair also work. The security flags apply to both sides.

Examples:

	skein proxy --front 'router=tcp://*:5555' --back 'dealer=tcp://*:5556'
	skein proxy --front xsub=tcp://feed:5556 --connect-front --back xpub=ipc://feed`
}

// A proxySide is one of a proxy's sockets, as the flags give it.
type proxySide struct {
	socketType
	endpoints endpointFlags
}

func parseSide(flag string, values []string, connect bool) (side proxySide, err error) {
	for _, value := range values {
		name, endpoint, ok := strings.Cut(value, "=")
		t := socketType(keyword([]byte(name)))
		if !ok {
			return side, fmt.Errorf("%s %q: write TYPE=ENDPOINT, as in router=tcp://*:5555", flag, value)
		}
		if err := t.checkAmong("router", "dealer", "xsub", "xpub", "pull", "push", "sub", "pub", "pair"); err != nil {
			return side, fmt.Errorf("%s: %w", flag, err)
		}
		if side.socketType != "" && side.socketType != t {
			return side, fmt.Errorf("%s is one socket, and cannot be both %s and %s", flag, side.socketType, t)
		}
		side.socketType = t
		if connect {
			side.endpoints.Connect = append(side.endpoints.Connect, endpoint)
		} else {
			side.endpoints.Bind = append(side.endpoints.Bind, endpoint)
		}
	}
	return side, nil
}

// sends and receives report whether a socket type sends or receives data. Subscriptions do
// not count.
func (t socketType) sends() bool    { return t != "pull" && t != "sub" && t != "xsub" }
func (t socketType) receives() bool { return t != "push" && t != "pub" && t != "xpub" }

func (c *proxyCommand) sides() ([2]proxySide, error) {
	front, frontErr := parseSide("--front", c.Front, c.ConnectFront)
	back, backErr := parseSide("--back", c.Back, c.ConnectBack)
	err := cmp.Or(frontErr, backErr)
	flows := front.receives() && back.sends() || back.receives() && front.sends()
	if err == nil && !flows {
		err = fmt.Errorf("messages cannot flow between %s and %s: use router and dealer, xsub and xpub, or pull and push", front.socketType, back.socketType)
	}
	return [2]proxySide{front, back}, err
}

// Validate refuses a command line that cannot work.
func (c *proxyCommand) Validate(parsed *kong.Context) error {
	_, err := c.sides()
	return cmp.Or(err, c.Socket.check(parsed))
}

// Run relays until ctx ends, and then what the sockets still hold.
func (c *proxyCommand) Run(ctx context.Context, std *streams) error {
	sides, err := c.sides()
	if err != nil {
		return err
	}
	cfg, err := c.Socket.config(std, slices.Concat(sides[0].endpoints.all(), sides[1].endpoints.all()))
	if err != nil {
		return err
	}
	alive, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var links [2]*link
	for i, side := range sides {
		links[i] = newLink(side.socketType, cfg, newMonitor(std, side.endpoints, fail))
		defer links[i].Close()
		// Only an xsub can take its subscriptions from the other side, and
		// only from an xpub.
		relayed := side.socketType == "xsub" && sides[1-i].socketType == "xpub"
		if sub, ok := links[i].Socket.(subscriber); ok && !relayed {
			err = sub.Subscribe("")
		}
		if err := cmp.Or(err, links[i].attach(std, side.endpoints)); err != nil {
			return err
		}
	}

	grace, release := withGrace(ctx)
	defer release()
	relaying, stopRelaying := context.WithCancel(grace)
	var relay sync.WaitGroup
	relay.Go(func() { fail(pattern.Proxy(relaying, links[0].Socket, links[1].Socket, nil)) })
	<-alive.Done()
	if ctx.Err() != nil {
		flushProxy(grace, sides, links)
	}
	stopRelaying()
	relay.Wait()
	if ctx.Err() == nil {
		return context.Cause(alive)
	}
	return closeProxy(grace, std, sides, links)
}

// flushProxy waits until the messages that have come in have been passed on. It disconnects
// a side that only receives. A side that also sends must keep its peers until then.
func flushProxy(ctx context.Context, sides [2]proxySide, links [2]*link) {
	for i, l := range links {
		if !sides[i].sends() {
			l.leave()
		}
	}
	wasEmpty := false // check twice, since a message may be between the sockets
	_ = poll(ctx, emptyPollInterval, func() bool {
		empty := true
		for i, l := range links {
			if !sides[i].sends() {
				empty = empty && l.receivedAll()
			} else if sides[i].receives() {
				empty = empty && l.Stats().In.Queued == 0
			}
		}
		done := empty && wasEmpty
		wasEmpty = empty
		return done
	})
}

// closeProxy flushes both sides, and accounts for every message dropped.
func closeProxy(ctx context.Context, std *streams, sides [2]proxySide, links [2]*link) error {
	var flushing sync.WaitGroup
	for _, l := range links {
		flushing.Go(func() { _ = l.Shutdown(ctx) }) // the counters say what that lost
	}
	flushing.Wait()
	var lost, undeliverable uint64
	for i, l := range links {
		var in, out socket.Drops
		if sides[i].receives() {
			in = l.Stats().In.Dropped
		}
		if sides[i].sends() {
			out = l.Stats().Out.Dropped
		}
		lost += in.Closed + out.Closed
		undeliverable += out.Total() - out.Closed
	}
	if undeliverable > 0 {
		std.note("dropped %s for peers that were full, gone or not subscribed", plural(undeliverable, "message"))
	}
	if lost > 0 {
		return &lossError{lost, "not passed on", errors.New("interrupted before a peer took them")}
	}
	return nil
}

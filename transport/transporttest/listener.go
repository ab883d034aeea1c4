package transporttest

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/transport"
)

// listenerChecks are about Listen, Accept and Dial.
var listenerChecks = []check{
	{"Addr can be dialled", addrCanBeDialled},
	{"Close ends Accept", closeEndsAccept},
	{"Close spares accepted connections", closeSparesConnections},
	{"Close frees the endpoint", closeFreesEndpoint},
	{"the context bounds only Dial", contextBoundsOnlyDial},
	{"a cancelled Dial fails", cancelledDialFails},
	{"a Dial to nowhere fails", dialToNowhereFails},
	{"many connections stay apart", manyConnectionsStayApart},
}

func addrCanBeDialled(t *trial) {
	a, b := t.connect(t.listen())
	t.must(streamRule, func() error { return converse(a, b) })
}

func closeEndsAccept(t *trial) {
	l := t.listen()
	accept := func() error {
		c, err := l.Accept()
		if err == nil {
			_ = c.Close()
		}
		return err
	}
	blocked := startBlocked(accept)
	t.closeListener(l)
	t.must("closing a listener must make a blocked Accept return an error that wraps net.ErrClosed", failsWith(net.ErrClosed, blocked))
	t.must("on a closed listener, Accept must return an error that wraps net.ErrClosed", failsWith(net.ErrClosed, accept))
}

func (t *trial) closeListener(l listener) {
	t.Helper()
	t.must("a listener's Close must succeed, and wait for neither Accept nor the connections", l.Close)
}

func closeSparesConnections(t *trial) {
	l := t.listen()
	a, b := t.connect(l)
	t.closeListener(l)
	pause()
	t.must("accepted connections must outlive their listener, since Shutdown goes on using them afterwards", func() error { return converse(a, b) })
}

func closeFreesEndpoint(t *trial) {
	l := t.listen()
	a, b := t.connect(l)
	t.close(b)
	t.close(a)
	t.closeListener(l)
	t.connect(t.listenWith("a listener's Close must free its endpoint, so that a server can restart at " + t.bind.String()))
}

func contextBoundsOnlyDial(t *trial) {
	const rule = "a connection must outlive the context of its Dial, which a socket cancels at once"
	l := t.listen()
	a, b := t.connectWith(l, rule, func() (duplex.Conn, error) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		return t.dial(ctx, l.at)
	})
	pause()
	t.must(rule, func() error { return converse(a, b) })
}

func cancelledDialFails(t *trial) {
	l := t.listen()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	t.must("Dial must fail if its context has ended", t.dialMustFail(ctx, l.at))
}

func dialToNowhereFails(t *trial) {
	l := t.listen()
	t.closeListener(l)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	t.must("where nothing listens Dial must fail, at the latest when its context ends", t.dialMustFail(ctx, l.at))
}

// dialMustFail returns a step that succeeds if Dial returns an error.
func (t *trial) dialMustFail(ctx context.Context, e transport.Endpoint) func() error {
	return fails(func() error {
		c, err := t.transport.Dial(ctx, e)
		if err == nil && !duplex.IsNil(c) {
			_ = c.Close()
		}
		return err
	})
}

func manyConnectionsStayApart(t *trial) {
	const count = 32
	l := t.listen()
	name := func(i int) []byte { return frame(fmt.Sprintf("connection %2d", i)) }
	// No connection is closed before the check ends, so that all are open at once.
	ctx := t.Context()
	begin := func(c duplex.Conn) error {
		context.AfterFunc(ctx, func() { _ = c.Close() })
		return greet(c)
	}
	echo := func(c duplex.Conn) error {
		p := make([]byte, len(name(0)))
		if err := begin(c); err != nil {
			return err
		}
		if _, err := io.ReadFull(c, p); err != nil {
			return err
		}
		return write(c, p)
	}

	steps := []func() error{func() error {
		var echoes []func() error
		for range count {
			c, err := l.accept()
			if err != nil {
				return err
			}
			echoes = append(echoes, start(func() error { return echo(c) }))
		}
		return together(echoes...)
	}}
	for i := range count {
		steps = append(steps, func() error {
			c, err := t.dial(ctx, l.at)
			if err != nil {
				return err
			}
			if err := begin(c); err != nil {
				return err
			}
			return carry(c, c, name(i))
		})
	}
	t.must(fmt.Sprintf("%d goroutines that dial at once must each get a connection of their own", count), func() error { return together(steps...) })
}

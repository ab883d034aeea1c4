package transporttest

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// socketChecks run real sockets over the transport.
var socketChecks = []check{
	{"sockets make round trips", socketsMakeRoundTrips},
	{"a socket reconnects", socketReconnects},
	{"Shutdown delivers everything", shutdownDeliversEverything},
}

// open makes a socket that has the transport, and lasts for the check. What goes wrong
// in its background goes to the log of the test.
func open[S pattern.Socket](t *trial, constructor func(socket.Config) S) S {
	s := constructor(socket.Config{
		Transports: map[string]transport.Transport{t.bind.Scheme: t.transport},
		Logger:     slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	t.closeAtEnd(s)
	return s
}

// link binds server, and connects client to it.
func (t *trial) link(server, client pattern.Socket) {
	t.Helper()
	var endpoint string
	t.must("a socket must be able to bind "+t.bind.String(), func() (err error) {
		endpoint, err = server.Bind(t.bind.String())
		return err
	})
	t.must("a socket must be able to connect to "+endpoint, func() error {
		if err := client.Connect(endpoint); err != nil {
			return err
		}
		return client.WaitPeers(t.Context(), 1)
	})
}

// body returns the body of the message with a number. Bodies differ in size and content.
func body(number int) []byte { return noise()[number:][:number*number%(100<<10)] }

func expectBody(m socket.Msg, number int) error {
	if len(m.Frames) != 1 || !bytes.Equal(m.Frames[0], body(number)) {
		return fmt.Errorf("message %d differs from the one that was sent", number)
	}
	return nil
}

// serveEchoes has rep answer each request with itself, until it is closed.
func (t *trial) serveEchoes(rep *pattern.Rep) {
	go func() {
		_ = rep.Serve(t.Context(), func(_ context.Context, request socket.Msg) ([][]byte, error) { return request.Frames, nil })
	}()
}

func (t *trial) roundTrips(req *pattern.Req, count int) error {
	for i := range count {
		reply, err := req.Request(t.Context(), body(i))
		if err != nil {
			return err
		}
		if err := expectBody(reply, i); err != nil {
			return err
		}
	}
	return nil
}

func socketsMakeRoundTrips(t *trial) {
	rep, req := open(t, pattern.NewRep), open(t, pattern.NewReq)
	t.serveEchoes(rep)
	t.link(rep, req)
	t.must("a REQ socket must get each request echoed by a REP socket", func() error { return t.roundTrips(req, 100) })
}

func socketReconnects(t *trial) {
	// A wildcard gives the successor another address, which the client's dials must follow.
	t.transport = &following{Transport: t.transport}
	rep, req := open(t, pattern.NewRep), open(t, pattern.NewReq)
	t.link(rep, req)
	t.must("a socket's Close must return, for which deadlines must interrupt its connections", rep.Close)

	successor := open(t, pattern.NewRep)
	t.serveEchoes(successor)
	t.must("once a socket has closed, another must be able to bind "+t.bind.String(), func() error {
		_, err := successor.Bind(t.bind.String())
		return err
	})
	t.must("a socket must see its connection end, and reach the peer's successor with a new Dial", func() error {
		if err := successor.WaitPeers(t.Context(), 1); err != nil {
			return err
		}
		return t.roundTrips(req, 3)
	})
}

// A following transport always dials its latest listener.
type following struct {
	transport.Transport
	address atomic.Value // a string
}

func (f *following) Listen(e transport.Endpoint) (net.Listener, error) {
	l, err := duplex.CheckListen(f.Transport.Listen(e))
	if err == nil {
		f.address.Store(l.Addr().String())
	}
	return l, err
}

func (f *following) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	e.Address = f.address.Load().(string)
	return f.Transport.Dial(ctx, e)
}

func shutdownDeliversEverything(t *trial) {
	const count = 300
	pull, push := open(t, pattern.NewPull), open(t, pattern.NewPush)
	t.link(pull, push)
	send := func() error {
		for i := range count {
			if err := push.Send(t.Context(), body(i)); err != nil {
				return err
			}
		}
		return push.Shutdown(t.Context())
	}
	receive := func() error {
		for i := range count {
			m, err := pull.Recv(t.Context())
			if err != nil {
				return err
			}
			if err := expectBody(m, i); err != nil {
				return err
			}
		}
		return nil
	}
	t.must("a socket's Shutdown must deliver what is queued, and then see the peer close", func() error { return together(send, receive) })
}

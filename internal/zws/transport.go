package zws

import (
	"bufio"
	"context"
	"errors"
	"net"
	"net/url"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/internal/websocket"
	"github.com/skeinmq/skein/transport"
)

// Transport is the transport of ws://host:port/path and wss://host:port/path. As in libzmq,
// a listener answers at every path.
type Transport struct {
	Options
	// Over makes the connections beneath: TCP for ws, and TLS for wss.
	Over transport.Transport
}

// beneath returns the endpoint for Over, and the parts of e.
func beneath(e transport.Endpoint) (transport.Endpoint, transport.Parts, error) {
	parts, err := e.Parts()
	pathless := parts
	pathless.Path = ""
	if !schemename.UsesTLS(e.Scheme) {
		e.Scheme = "tcp"
	}
	e.Address = pathless.String()
	return e, parts, err
}

// Listen implements [transport.Transport].
func (t Transport) Listen(e transport.Endpoint) (net.Listener, error) {
	carrier, parts, err := beneath(e)
	if err := errors.Join(err, websocket.CheckOrigins(t.Origins)); err != nil {
		return nil, err
	}
	l, err := t.Over.Listen(carrier)
	if err != nil {
		return nil, err
	}
	return duplex.Layer(l, addr(l.Addr().String()+parts.Path), t.serve), nil
}

// serve returns the server's side of ZWS on top of c.
func (t Transport) serve(c duplex.Conn) duplex.Conn {
	return &conn{Conn: c, options: &t.Options, upgrade: func() (*websocket.Conn, error) {
		return websocket.Accept(bufio.NewReaderSize(c, websocket.BufferSize), c, t.policy())
	}}
}

// Dial implements [transport.Transport].
func (t Transport) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	carrier, parts, err := beneath(e)
	if err != nil {
		return nil, err
	}
	dialled, err := t.Over.Dial(ctx, carrier)
	if err != nil {
		return nil, err
	}
	c := duplex.Adapt(dialled)
	target := (&url.URL{Scheme: e.Scheme, Host: parts.HostPort()}).String() + parts.Path
	return &conn{Conn: c, options: &t.Options, upgrade: func() (*websocket.Conn, error) {
		return websocket.Request(bufio.NewReaderSize(c, websocket.BufferSize), c, target, t.subprotocols())
	}}, nil
}

// IsLocal implements [transport.Local].
func (t Transport) IsLocal(ctx context.Context, e transport.Endpoint) bool {
	carrier, _, err := beneath(e)
	return err == nil && transport.IsLocal(ctx, t.Over, carrier)
}

// An addr is what follows ws:// in an endpoint.
type addr string

func (addr) Network() string  { return "ws" }
func (a addr) String() string { return string(a) }

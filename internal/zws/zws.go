// Package zws carries ZMTP over WebSocket, as ZWS 2.0 (ZeroMQ RFC 45) does. It is the
// transport of the ws and wss schemes, and of a socket within the user's HTTP server.
//
// It knows nothing of queues or patterns. Of Skein it imports transport, duplex and zmtp.
package zws

import (
	"context"
	"errors"
	"net"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/transport"
)

// Options are what WebSocket must know of a socket. The zero value is the default.
type Options struct {
	// Origins are the foreign origins that a listener admits, as patterns of
	// [path.Match] for the host. A request with no Origin header, which is not from a
	// browser, is always admitted.
	Origins []string

	// Mechanism chooses the subprotocol: "PLAIN", "CURVE", or by default "NULL".
	Mechanism string

	// SocketType and Identity stand in for the handshake that the bare ZWS2.0
	// subprotocol lacks. Without a SocketType it is not spoken.
	SocketType, Identity string

	// MaxFrameSize is the largest frame body that a peer may send, by default 64 MiB.
	// Commands have ZMTP's own limit.
	MaxFrameSize int
}

// Conn is a connection over WebSocket, which carries only ZMTP. It swallows the
// greeting written to it, and yields one of ZMTP 3.0 in the peer's name. The upgrade
// happens within the first Read or Write, under its deadline.
type Conn interface {
	duplex.Conn

	// Watch may be called once, after the ZMTP handshake and before further
	// reads. Both functions are called only from within Read.
	//
	// heard reports a ping (true), or a pong or part of a long message (false).
	//
	// holding reports the memory for a fragmented message before each growth
	// past 64 KiB, and 0 once Read has freed it. Its error ends reading. Until
	// Watch is called, a fragmented message may not pass that size. Whole
	// messages are streamed, and hold nothing.
	Watch(heard func(pinged bool), holding func(bytes int) error)

	// Ping sends a WebSocket ping as soon as it can, and does not block.
	Ping()
}

// ErrTooLarge reports a WebSocket message past Options.MaxFrameSize.
var ErrTooLarge = errors.New("WebSocket message too large")

// Transport is that of ws://host:port/path and wss://host:port/path. As in libzmq, a
// listener answers at every path.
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
	if !e.UsesTLS() {
		e.Scheme = "tcp"
	}
	e.Address = pathless.String()
	return e, parts, err
}

// Listen implements [transport.Transport].
func (t Transport) Listen(e transport.Endpoint) (net.Listener, error) {
	carrier, parts, err := beneath(e)
	if err := errors.Join(err, CheckOrigins(t.Origins)); err != nil {
		return nil, err
	}
	l, err := t.Over.Listen(carrier)
	if err != nil {
		return nil, err
	}
	return duplex.Layer(l, addr(l.Addr().String()+parts.Path), func(c duplex.Conn) duplex.Conn {
		return &wsConn{Conn: c, options: &t.Options, upgrade: (*wsConn).answerRequest}
	}), nil
}

// Dial implements [transport.Transport].
func (t Transport) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	carrier, parts, err := beneath(e)
	if err != nil {
		return nil, err
	}
	c, err := t.Over.Dial(ctx, carrier)
	if err != nil {
		return nil, err
	}
	return &wsConn{Conn: duplex.Adapt(c), options: &t.Options, upgrade: func(c *wsConn) error { return c.request(e.Scheme, parts) }}, nil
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

// Package transport turns endpoints such as tcp://host:5555 into reliable byte
// streams. It owns the syntax of endpoints and the tcp, ipc, inproc, tls, ws and
// wss schemes, and adapts the user's own dialers, listeners and HTTP servers.
//
// It knows nothing of queues or patterns. Of Skein it imports only zmtp, whose
// frames the WebSocket schemes translate.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// Options holds the settings of schemes that have any. The zero value is the default.
type Options struct {
	// TLS is for tls, wss, [Adopt] and [NewHandler], and is never modified.
	// Listening needs a certificate. Dialling with nil trusts the system's
	// roots, and ServerName defaults to the endpoint's host.
	TLS *tls.Config

	// Dial replaces the system's dialer for every scheme but inproc. The
	// network is "tcp" or "unix".
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// Origins are the foreign origins that a WebSocket listener admits, as
	// patterns of [path.Match] for the host. A request with no Origin header,
	// which is not from a browser, is always admitted.
	Origins []string

	// Mechanism chooses the WebSocket subprotocol: "PLAIN", "CURVE", or by
	// default "NULL".
	Mechanism string

	// SocketType and Identity stand in for the handshake that the bare ZWS2.0
	// subprotocol lacks. Without a SocketType it is not spoken.
	SocketType, Identity string

	// MaxFrameSize is the largest frame body that a WebSocket peer may send,
	// by default 64 MiB. Commands have ZMTP's own limit.
	MaxFrameSize int

	// HandshakeTimeout, if set, bounds how long a connection upgraded by
	// [NewHandler] waits for Accept. Other handshakes obey the Conn's deadline.
	HandshakeTimeout time.Duration
}

// Conn is a full-duplex byte stream. For tcp it is a bare *net.TCPConn, and for
// ipc a bare *net.UnixConn, so that callers can reach the descriptor. A Conn that
// wraps another connection returns it from a method NetConn, as tls.Conn does.
//
// A TLS or WebSocket handshake happens within the first Read or Write, under
// its deadline, so neither Accept nor Dial waits for one.
//
// Close and the deadline methods never block. A deadline in the past interrupts
// a blocked Read or Write. The stream is usable again once it is lifted, unless
// it has TLS or WebSocket in it. With an error, Write's count is never less
// than what the peer may receive.
type Conn interface {
	net.Conn

	// CloseWrite makes the peer read io.EOF after what has been written.
	// Reading goes on.
	CloseWrite() error
}

// Framed is a Conn over WebSocket, which carries only ZMTP. It swallows the
// greeting written to it, and yields one of ZMTP 3.0 in the peer's name.
type Framed interface {
	Conn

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

// Listener accepts connections at one endpoint.
type Listener interface {
	// Accept waits for a connection. After Close its error is net.ErrClosed.
	Accept() (Conn, error)

	// Close frees the endpoint. Accepted connections stay open.
	Close() error

	// Endpoint has the real port, path or name, and can be dialled from this machine.
	Endpoint() Endpoint
}

// A scheme is one kind of transport. Each passes the same conformance suite.
type scheme interface {
	// parse checks what follows "://", and returns it in canonical form.
	// It does no I/O, and leaves Endpoint.Scheme to its caller.
	parse(rest string, r role) (Endpoint, error)
	listen(ctx context.Context, ep Endpoint, o Options) (Listener, error)
	dial(ctx context.Context, ep Endpoint, o Options) (Conn, error)
}

func schemeNamed(name string) (scheme, error) {
	switch name {
	case "tcp":
		return tcp{}, nil
	case "ipc":
		return ipc{}, nil
	case "inproc":
		return inproc{}, nil
	case "tls":
		return tlsScheme{}, nil
	case "ws":
		return wsScheme{}, nil
	case "wss":
		return wsScheme{secure: true}, nil
	}
	return nil, fmt.Errorf("unknown scheme %q: write tcp://, ipc://, inproc://, tls://, ws:// or wss://", name)
}

// Listen binds an endpoint from ParseBind. The context bounds only this call.
// Like a parse error, its error leaves naming the endpoint to the caller.
func Listen(ctx context.Context, ep Endpoint, o Options) (Listener, error) {
	s, err := schemeNamed(ep.Scheme)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return s.listen(ctx, ep, o)
}

// Dial makes one attempt to connect to an endpoint from ParseConnect or from a
// Listener. The context bounds only this call. For inproc, the attempt lasts
// until the name is bound.
func Dial(ctx context.Context, ep Endpoint, o Options) (Conn, error) {
	s, err := schemeNamed(ep.Scheme)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return s.dial(ctx, ep, o)
}

// find returns the outermost layer of c that is a T.
func find[T any](c net.Conn) (T, bool) {
	for {
		layer, found := c.(T)
		wrapper, wraps := c.(interface{ NetConn() net.Conn })
		if found || !wraps {
			return layer, found
		}
		c = wrapper.NetConn()
	}
}

// cause strips the verb and address that package net puts before an error.
func cause(err error) error {
	if sys, ok := errors.AsType[*os.SyscallError](err); ok {
		return sys.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}

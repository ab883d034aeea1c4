// Package transport turns endpoints such as tcp://host:5555 into reliable byte
// streams. It owns the syntax of endpoints and the tcp, ipc and inproc schemes.
//
// It knows nothing of sockets or messages, and imports no other package of Skein.
package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
)

// Options holds the settings of schemes that have any. The zero value is the default.
type Options struct{}

// Conn is a full-duplex byte stream. For tcp it is a bare *net.TCPConn, and for
// ipc a bare *net.UnixConn, so that callers can reach the descriptor.
//
// Close and the deadline methods never block. A deadline in the past interrupts
// a blocked Read or Write, and the stream is usable again once it is lifted.
// Write returns the exact count taken, also with an error.
type Conn interface {
	net.Conn

	// CloseWrite makes the peer read io.EOF after what has been written.
	// Reading goes on.
	CloseWrite() error
}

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
	}
	return nil, fmt.Errorf("unknown scheme %q: write tcp://, ipc:// or inproc://", name)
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

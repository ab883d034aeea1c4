// Package transport turns endpoints such as tcp://host:5555 into connections. It
// owns the syntax of endpoints, the [Transport] interface, and the built-in
// transports [TCP], [IPC], [Inproc] and [TLS].
//
// To add a scheme, or to replace a built-in one, name a Transport in a socket's
// Config.Transports. Package transporttest checks that it behaves as sockets need.
//
// The package knows nothing of ZMTP, so the ws and wss schemes, which translate ZMTP's
// frames, are not here. Of Skein it imports only the internal packages duplex, loopback and
// schemename.
package transport

import (
	"context"
	"errors"
	"net"
	"os"
)

// A Transport makes the connections of one scheme. Many goroutines may use it at once.
//
// A connection is a reliable, ordered stream of bytes, whose deadlines interrupt a
// blocked Read or Write. A Write that fails counts every byte that the peer may yet
// receive, since a socket sends the uncounted messages again. Two methods are optional:
//
//   - With CloseWrite() error, as on a *net.TCPConn, a socket's Shutdown learns when
//     the peer has read everything. Without it, Shutdown waits for a second of silence.
//   - With SyscallConn, as in [syscall.Conn], a socket on a Unix system reads and
//     writes the descriptor itself, which makes round trips faster. It then bypasses
//     Read and Write. So a connection that changes or counts the bytes must not have
//     the method: embed net.Conn, and not *net.TCPConn. The socket ignores the method
//     if it finds TLS in the connection, or if the descriptor is not a stream socket
//     in non-blocking mode.
type Transport interface {
	// Dial makes one attempt to connect. The context bounds only this call.
	Dial(ctx context.Context, e Endpoint) (net.Conn, error)
	// Listen binds an endpoint. The listener's Addr has any wildcard filled in, and
	// its String is an Endpoint.Address that Dial takes. Once the listener is
	// closed, Accept returns [net.ErrClosed], accepted connections stay open, and
	// e can be bound again.
	Listen(e Endpoint) (net.Listener, error)
}

// Local is a Transport that can tell when an endpoint is out of the reach of other
// machines. A node that authenticates nobody binds only such endpoints, unless it is marked
// as insecure.
type Local interface {
	Transport
	// IsLocal reports whether only this machine could connect to a listener at e.
	IsLocal(ctx context.Context, e Endpoint) bool
}

// IsLocal reports whether only this machine could connect to t at e. It is false
// unless t is a [Local] and says so.
func IsLocal(ctx context.Context, t Transport, e Endpoint) bool {
	local, ok := t.(Local)
	return ok && local.IsLocal(ctx, e)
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

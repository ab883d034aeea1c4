package pattern

import (
	"context"
	"net"
	"net/http"

	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// Socket is what the socket types of this package have in common. Only they
// implement it.
type Socket interface {
	Bind(endpoint string) (string, error)
	BindListener(l net.Listener) (string, error)
	WebSocketHandler() (http.Handler, error)
	Connect(endpoint string) error
	Unbind(endpoint string) error
	Disconnect(endpoint string) error
	WaitPeers(ctx context.Context, n int) error
	Stats() socket.Stats
	Shutdown(ctx context.Context) error
	Close() error

	core() *engine.Socket
}

// base gives each type the methods of Socket.
type base struct{ s *engine.Socket }

func (b base) core() *engine.Socket { return b.s }

// Bind listens on an endpoint such as "tcp://*:5555", "ipc:///run/app.sock" or
// "inproc://name". It returns the endpoint with any wildcard port or path
// filled in, ready for Connect.
func (b base) Bind(endpoint string) (string, error) { return b.s.Bind(endpoint) }

// BindListener is like Bind for a listener of your own. The socket then owns the listener, and
// closes it. It speaks ZMTP on each connection that the listener accepts.
//
// If Config.TLS is set, the socket serves only TLS. It adds TLS to a connection that has none.
// If the listener does TLS itself, the socket applies ClientAuth and ClientCAs to its
// connections.
func (b base) BindListener(l net.Listener) (string, error) { return b.s.BindListener(l) }

// WebSocketHandler is like binding a ws endpoint, but within your own HTTP
// server: each request that the handler upgrades becomes a peer. If Config.TLS
// has a certificate or a ClientAuth, the handler refuses a request that came
// without TLS, or without the client certificate that Config.TLS requires.
func (b base) WebSocketHandler() (http.Handler, error) { return b.s.WebSocketHandler() }

// Connect returns at once, and then dials and redials in the background. Only
// a bad endpoint or Config is an error; failed dials are events.
func (b base) Connect(endpoint string) error { return b.s.Connect(endpoint) }

// Unbind undoes a Bind, and ends the connections that came through it as
// Disconnect does.
func (b base) Unbind(endpoint string) error { return b.s.Unbind(endpoint) }

// Disconnect undoes a Connect, and returns at once. In the background the peer has five
// seconds to read the messages that are queued for it. The messages that the peer had already
// written are still received. A Req or a Rep first finishes the requests that are in progress
// on the connection.
func (b base) Disconnect(endpoint string) error { return b.s.Disconnect(endpoint) }

// WaitPeers waits until at least n peers are connected.
func (b base) WaitPeers(ctx context.Context, n int) error { return b.s.WaitPeers(ctx, n) }

// Stats returns the socket's counters. It works after Close too.
func (b base) Stats() socket.Stats { return b.s.Stats() }

// Shutdown refuses new sends, lets Request and Serve finish what they have
// begun, writes what is queued, waits for the peers to read it, and closes the
// socket. If ctx ends first, or a connection breaks, it still closes the socket,
// and returns a [*socket.ShutdownError].
func (b base) Shutdown(ctx context.Context) error { return b.s.Shutdown(ctx) }

// Close closes the socket at once, dropping and counting whatever is queued.
// Calls that are waiting return [net.ErrClosed]. It may be called again.
func (b base) Close() error { return b.s.Close() }

package rpc

import (
	"context"
	"net"
	"net/http"

	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// endpoints gives a Client and a Server the methods of a socket. Either can bind and
// connect, many times and in any order.
type endpoints struct{ socket *engine.Socket }

// Bind listens on an endpoint such as "tcp://*:5555", "ipc:///run/app.sock" or
// "inproc://name". It returns the endpoint with any wildcard port or path filled
// in, ready for Connect.
func (e endpoints) Bind(endpoint string) (string, error) { return e.socket.Bind(endpoint) }

// BindListener is like Bind for a listener of your own. The client or server then owns the
// listener, and closes it.
func (e endpoints) BindListener(l net.Listener) (string, error) { return e.socket.BindListener(l) }

// WebSocketHandler is like binding a ws endpoint, but within your own HTTP server.
func (e endpoints) WebSocketHandler() (http.Handler, error) { return e.socket.WebSocketHandler() }

// Connect returns at once, and then dials and redials in the background. Only a bad
// endpoint or configuration is an error.
func (e endpoints) Connect(endpoint string) error { return e.socket.Connect(endpoint) }

// Unbind undoes a Bind, and ends its connections as Disconnect does.
func (e endpoints) Unbind(endpoint string) error { return e.socket.Unbind(endpoint) }

// Disconnect undoes a Connect, and returns at once. The connection takes no new call, and ends
// once its calls in progress have ended.
func (e endpoints) Disconnect(endpoint string) error { return e.socket.Disconnect(endpoint) }

// WaitPeers waits until at least n peers are connected.
func (e endpoints) WaitPeers(ctx context.Context, n int) error { return e.socket.WaitPeers(ctx, n) }

// Stats returns the counters of the socket, in which a request, a reply and a part of
// an item are each a message. It works after Close too.
func (e endpoints) Stats() socket.Stats { return e.socket.Stats() }

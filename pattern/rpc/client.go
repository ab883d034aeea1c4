package rpc

import (
	"cmp"
	"context"
	"errors"
	"net"
	"time"

	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// ClientConfig sets up a [Client]. The zero value of each field is its default.
type ClientConfig struct {
	// Socket has the settings of the connections, as for a REQ socket: security,
	// heartbeats, limits, events and the log. Here RedialMax is 1 s by default.
	Socket socket.Config
	// Interceptors run around each call, the first outermost.
	Interceptors []Interceptor
}

// A Client makes calls to the servers that it is connected to. It gives each call to the
// server that has the fewest calls in flight. It is safe for use by many goroutines.
type Client struct {
	endpoints
	requester    *engine.Requester
	interceptors chain
}

// NewClient returns a client that has no server yet. A configuration that is not
// valid makes Connect and Bind fail.
func NewClient(cfg ClientConfig) *Client {
	cfg.Socket.RedialMax = cmp.Or(cfg.Socket.RedialMax, max(time.Second, cfg.Socket.RedialMin))
	r := engine.NewRequester(cfg.Socket)
	return &Client{endpoints{&r.Socket}, r, newChain(cfg.Interceptors)}
}

// explain gives a code to an error of the requester, and says so if the likely cause is
// a forgotten Connect.
func (c *Client) explain(err error) *Error {
	e := fromEngine(err)
	if !c.socket.HasEndpoints() && !errors.Is(err, net.ErrClosed) {
		e.Message += ", and the client has no endpoint: call Connect or Bind"
	}
	return e
}

// Shutdown refuses new calls, waits for the calls that have been given to a server, and closes
// the client. If ctx ends first it still closes the client, and returns an error.
func (c *Client) Shutdown(ctx context.Context) error { return c.socket.Shutdown(ctx) }

// Close closes the client at once. Its calls fail with the code [Canceled], and an error that
// wraps [net.ErrClosed]. Close may be called again.
func (c *Client) Close() error { return c.socket.Close() }

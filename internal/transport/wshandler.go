package transport

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
)

// NewHandler serves ws from the user's HTTP server. Connections that the handler
// upgrades come out of the listener, and once that is closed it answers 503.
func NewHandler(o Options) (Listener, http.Handler) {
	h := &handler{options: o, conns: make(chan Conn), done: make(chan struct{})}
	return h, h
}

type handler struct {
	options Options
	conns   chan Conn
	done    chan struct{}
	closed  atomic.Bool
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.closed.Load() {
		http.Error(w, "the socket is closed", http.StatusServiceUnavailable)
		return
	}
	if err := CheckOrigins(h.options.Origins); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if err := checkRequest(r, h.options.TLS); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	c := &wsConn{options: &h.options}
	if r.TLS != nil {
		c.chain = verifiedChain(*r.TLS)
	}
	if c.accept(w, r, func() error { return c.hijack(w) }) != nil {
		return // the response names the cause
	}

	// The request's own context means nothing once it is hijacked.
	ctx := context.Background()
	if h.options.HandshakeTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, h.options.HandshakeTimeout)
		defer cancel()
	}
	select {
	case h.conns <- c:
		return
	case <-h.done:
	case <-ctx.Done():
	}
	_ = c.Close() // nobody has seen it
}

// hijack takes the connection from the HTTP server, with what that has read ahead.
func (c *wsConn) hijack(w http.ResponseWriter) error {
	conn, buf, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	early, _ := buf.Peek(buf.Reader.Buffered()) // cannot fail
	c.Conn = adapt(conn)
	c.in.wire.open(io.MultiReader(bytes.NewReader(bytes.Clone(early)), c.Conn), &c.in)
	return nil
}

func (h *handler) Accept() (Conn, error) {
	select {
	case c := <-h.conns:
		return c, nil
	case <-h.done:
		return nil, net.ErrClosed
	}
}

func (h *handler) Close() error {
	if h.closed.Swap(true) {
		return net.ErrClosed
	}
	close(h.done)
	return nil
}

// Endpoint is only a name: the address is the HTTP server's.
func (*handler) Endpoint() Endpoint { return Endpoint{Scheme: "ws", Address: "handler"} }

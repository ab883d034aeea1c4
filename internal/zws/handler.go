package zws

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/internal/duplex"
)

// NewHandler serves ws from the user's HTTP server. Connections that the handler
// upgrades come out of the listener, and once that is closed it answers 503.
//
// Requests are held to what config, which may be nil, demands of a client. Unless
// patience is zero, it bounds how long an upgraded connection waits for Accept.
func NewHandler(o Options, config *tls.Config, patience time.Duration) (net.Listener, http.Handler) {
	h := &handler{options: o, tls: config, patience: patience, conns: make(chan Conn), done: make(chan struct{})}
	return h, h
}

type handler struct {
	options  Options
	tls      *tls.Config
	patience time.Duration
	conns    chan Conn
	done     chan struct{}
	closed   atomic.Bool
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
	if err := duplex.CheckRequest(r, h.tls); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	c := &wsConn{options: &h.options}
	if c.accept(w, r, func() error { return c.hijack(w, r) }) != nil {
		return // the response names the cause
	}

	// The request's own context means nothing once it is hijacked.
	ctx := context.Background()
	if h.patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, h.patience)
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
func (c *wsConn) hijack(w http.ResponseWriter, r *http.Request) error {
	conn, buf, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	early, _ := buf.Peek(buf.Reader.Buffered()) // cannot fail
	c.Conn = duplex.Hijacked(conn, r.TLS)
	c.in.wire.open(io.MultiReader(bytes.NewReader(bytes.Clone(early)), c.Conn), &c.in)
	return nil
}

func (h *handler) Accept() (net.Conn, error) {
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

// Addr is only a name: the address is the HTTP server's.
func (*handler) Addr() net.Addr { return addr("handler") }

package zws

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/websocket"
)

// NewHandler serves ws from the user's HTTP server. Connections that the handler
// upgrades come out of the listener, and once that is closed it answers 503.
//
// The handler refuses a request that does not satisfy config, which may be nil.
// acceptTimeout, unless it is zero, bounds how long an upgraded connection waits for
// Accept.
func NewHandler(o Options, config *tls.Config, acceptTimeout time.Duration) (net.Listener, http.Handler) {
	h := &handler{options: o, tls: config, acceptTimeout: acceptTimeout, conns: make(chan Conn), done: make(chan struct{})}
	return h, h
}

type handler struct {
	options       Options
	tls           *tls.Config
	acceptTimeout time.Duration
	conns         chan Conn
	done          chan struct{}
	closed        atomic.Bool
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.closed.Load() {
		http.Error(w, "the socket is closed", http.StatusServiceUnavailable)
		return
	}
	if err := websocket.CheckOrigins(h.options.Origins); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if err := duplex.CheckRequest(r, h.tls); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}

	// The request's own context means nothing once it is hijacked.
	ctx := context.Background()
	if h.acceptTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, h.acceptTimeout)
		defer cancel()
	}
	if deadline, ok := ctx.Deadline(); ok {
		// This bounds the writing of the response, if the server has deadlines.
		_ = http.NewResponseController(w).SetWriteDeadline(deadline)
	}
	var stream duplex.Conn
	ws, err := websocket.Hijack(w, r, h.options.policy(), func(hijacked net.Conn) io.ReadWriter {
		stream = duplex.Hijacked(hijacked, r.TLS)
		return stream
	})
	if err != nil {
		return // the connection is still the HTTP server's
	}
	_ = stream.SetWriteDeadline(time.Time{}) // the socket refuses a connection that has no deadlines
	select {
	case h.conns <- &conn{Conn: stream, options: &h.options, upgrade: func() (*websocket.Conn, error) { return ws, nil }}:
		return
	case <-h.done:
	case <-ctx.Done():
	}
	_ = stream.Close() // nobody has seen it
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

package engine

import (
	"container/list"
	"context"
	"net"
	"slices"
	"sync/atomic"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/ratelog"
	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// An endpointSet is where a socket listens and dials.
type endpointSet struct {
	transports scheme.Table

	all        []*endpoint
	dialers    int       // endpoints that came from Connect
	firstDials int       // the dialers that are still warming up
	accepted   int       // accepted connections still open
	handshakes list.List // of pendingHandshake, oldest first
}

// An endpoint is the result of one Bind or Connect.
type endpoint struct {
	s        *Socket
	addr     transport.Endpoint // for a bind, with the real port
	asked    transport.Endpoint // as the caller wrote it
	name     string
	custom   bool                // its transport is the user's
	listener net.Listener        // nil if dialled
	dialer   transport.Transport // nil if bound

	ctx    context.Context // ends its dials and handshakes
	cancel context.CancelFunc

	warmingUp bool   // counted in endpointSet.firstDials
	failure   string // the error of the last connection, if it was never established

	refusals   ratelog.Limiter // limits the warnings about accepts that failed, or met a limit
	wrongKeys  ratelog.Limiter // limits the logging of clients that tried a key other than this server's
	missedKeys atomic.Int32    // how many wrong server keys in a row a client that binds has tried
}

func (e *endpoint) dials() bool { return e.listener == nil }

// listen starts to accept from l, or closes it. It takes the lock itself.
func (e *endpoint) listen(l net.Listener) (name string, err error) {
	e.listener = l
	e.s.mu.Lock()
	err = e.open(e.acceptLoop)
	e.s.mu.Unlock()
	if err != nil {
		_ = l.Close()
		return "", err
	}
	return e.name, nil
}

// connect starts to dial through t.
func (e *endpoint) connect(t transport.Transport) error {
	e.dialer, e.warmingUp = t, true
	if err := e.open(e.dialLoop); err != nil {
		return err
	}
	e.s.endpoints.dialers++
	e.s.endpoints.firstDials++
	e.s.room.wakeAll() // the backlog may now take the waiting senders' messages
	return nil
}

// open adds e to the socket and starts its loop.
func (e *endpoint) open(loop func()) error {
	s := e.s
	if s.cfgErr != nil {
		return s.cfgErr
	}
	if s.phase != running {
		return net.ErrClosed
	}
	e.ctx, e.cancel = context.WithCancel(s.ctx)
	s.endpoints.all = append(s.endpoints.all, e)
	s.tasks.Go(loop)
	return nil
}

// remove stops the endpoints that match from making new connections. The caller
// passes the result to closeListeners once it has let go of the lock.
func (es *endpointSet) remove(match func(*endpoint) bool) (removed []*endpoint) {
	es.all = slices.DeleteFunc(es.all, func(e *endpoint) bool {
		if !match(e) {
			return false
		}
		e.cancel()
		if e.dials() {
			es.dialers--
		}
		e.s.changed.wakeAll()
		removed = append(removed, e)
		return true
	})
	return removed
}

func (es *endpointSet) removeAll() []*endpoint {
	return es.remove(func(*endpoint) bool { return true })
}

func closeListeners(endpoints []*endpoint) {
	for _, e := range endpoints {
		if !e.dials() {
			_ = e.listener.Close()
		}
	}
}

// describe returns what is known of a connection before its handshake. The
// connection is nil if there is none.
func (e *endpoint) describe(conn duplex.Conn) *socket.Peer {
	info := &socket.Peer{Endpoint: e.name}
	if conn != nil {
		info.Address = e.name
		if addr := conn.RemoteAddr(); e.namesPeer(addr, conn.LocalAddr()) {
			info.Address = addr.String()
		}
	}
	return info
}

// namesPeer reports whether a connection's remote address distinguishes its peer from other
// peers.
func (e *endpoint) namesPeer(remote, local net.Addr) bool {
	switch remote.(type) {
	case *net.TCPAddr:
		return true
	case nil, *net.UnixAddr:
		return false
	}
	return e.custom && local != nil && remote.String() != "" && remote.String() != local.String()
}

// warnIfPlaintext points out a network endpoint that Config.TLS does not cover.
// That is no error, since one socket may have endpoints of both kinds.
func warnIfPlaintext(cfg *socket.Config, addr transport.Endpoint) {
	if cfg.TLS != nil && schemename.UsesTCP(addr.Scheme) && !schemename.UsesTLS(addr.Scheme) {
		cfg.Logger.Warn("Config.TLS does not apply to this endpoint: write tls:// or wss:// to use it", "endpoint", addr.String())
	}
}

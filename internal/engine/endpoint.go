package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/ratelog"
	"github.com/skeinmq/skein/internal/zws"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// An endpoint is the result of one Bind or Connect.
type endpoint struct {
	addr     transport.Endpoint // for a bind, with the real port
	asked    transport.Endpoint // as the caller wrote it
	name     string
	custom   bool                // its transport is the user's
	listener net.Listener        // nil if dialled
	dialer   transport.Transport // nil if bound

	ctx    context.Context // ends its dials and handshakes
	cancel context.CancelFunc

	young   bool   // counted in Socket.firstDials
	failure string // of the last connection, if it was never established

	refusals ratelog.Limiter // of accepts that failed, or met a limit
}

func (e *endpoint) dials() bool { return e.listener == nil }

// Bind listens on an endpoint, and returns it with the real port or path.
func (s *Socket) Bind(text string) (string, error) {
	name, err := s.bind(text)
	if err != nil {
		return "", fmt.Errorf("bind %q: %w", text, err)
	}
	return name, nil
}

func (s *Socket) bind(text string) (string, error) {
	asked, err := transport.ParseBind(text)
	if err := errors.Join(s.cfgErr, err); err != nil {
		return "", err
	}
	if s.ctx.Err() != nil {
		return "", net.ErrClosed
	}
	t, err := s.transports.Find(asked)
	if err != nil {
		return "", err
	}
	l, err := t.Listen(asked)
	if err != nil {
		return "", err
	}
	bound := transport.Endpoint{Scheme: asked.Scheme, Address: l.Addr().String()}
	s.warnIfPlaintext(bound)
	return s.listen(l, bound, asked)
}

// warnIfPlaintext points out a network endpoint that Config.TLS does not cover.
// That is no error, since one socket may have endpoints of both kinds.
func (s *Socket) warnIfPlaintext(addr transport.Endpoint) {
	if s.cfg.TLS != nil && addr.UsesTCP() && !addr.UsesTLS() {
		s.cfg.Logger.Warn("Config.TLS does not apply to this endpoint: write tls:// or wss:// to use it", "endpoint", addr.String())
	}
}

// BindListener accepts connections from l, and closes it when done.
func (s *Socket) BindListener(l net.Listener) (string, error) {
	asked := transport.Endpoint{Scheme: l.Addr().Network(), Address: l.Addr().String()}
	if asked.Scheme == "unix" {
		asked.Scheme = "ipc"
	}
	adopted, err := duplex.Adopt(l, s.cfg.TLS)
	if err != nil {
		_ = l.Close()
		return "", fmt.Errorf("bind %q: %w", asked, err)
	}
	bound := asked
	// A listener of package tls keeps tcp, for the clients whose own dialer adds TLS.
	if bound.Scheme == "tcp" && s.cfg.TLS != nil && !duplex.IsTLSListener(l) {
		bound.Scheme = "tls"
	}
	return s.listen(adopted, bound, asked)
}

// WebSocketHandler returns a handler whose requests become connections.
func (s *Socket) WebSocketHandler() (http.Handler, error) {
	l, handler := zws.NewHandler(webSocketOptions(&s.cfg, s.kind), s.cfg.TLS, s.cfg.HandshakeTimeout)
	name := transport.Endpoint{Scheme: "ws", Address: l.Addr().String()}
	if _, err := s.listen(l, name, name); err != nil {
		return nil, err
	}
	return handler, nil
}

// listen starts to accept from l, or closes it. It takes the lock itself.
func (s *Socket) listen(l net.Listener, bound, asked transport.Endpoint) (string, error) {
	e := &endpoint{addr: bound, asked: asked, listener: l}
	s.mu.Lock()
	err := s.open(e, s.acceptLoop)
	s.mu.Unlock()
	if err != nil {
		_ = l.Close()
	}
	return e.name, err
}

// Connect starts to dial an endpoint, and keeps it connected.
func (s *Socket) Connect(text string) error {
	addr, err := transport.ParseConnect(text)
	if err = errors.Join(s.cfgErr, err); err == nil {
		err = s.connect(addr)
	}
	if err != nil {
		return fmt.Errorf("connect %q: %w", text, err)
	}
	s.warnIfPlaintext(addr)
	return nil
}

func (s *Socket) connect(addr transport.Endpoint) error {
	dialer, err := s.transports.Find(addr)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	again := slices.ContainsFunc(s.endpoints, func(e *endpoint) bool { return e.dials() && e.addr == addr })
	if again && s.kind.connectsOnce() && s.phase == running {
		return nil
	}
	if err := s.open(&endpoint{addr: addr, asked: addr, dialer: dialer, young: true}, s.dialLoop); err != nil {
		return err
	}
	s.dialers++
	s.firstDials++
	s.wakeAll(&s.room) // the backlog may now take their messages
	return nil
}

// open adds e to the socket and starts its loop.
func (s *Socket) open(e *endpoint, loop func(*endpoint)) error {
	if s.cfgErr != nil {
		return s.cfgErr
	}
	if s.phase != running {
		return net.ErrClosed
	}
	e.name, e.custom = e.addr.String(), s.transports.IsUsers(e.addr)
	e.ctx, e.cancel = context.WithCancel(s.ctx)
	s.endpoints = append(s.endpoints, e)
	s.tasks.Go(func() { loop(e) })
	return nil
}

// Unbind stops listening on an endpoint, and ends its connections.
func (s *Socket) Unbind(text string) error {
	addr, err := transport.ParseBind(text)
	if err == nil {
		err = s.withdraw(func(e *endpoint) bool { return !e.dials() && (e.addr == addr || e.asked == addr) })
	}
	if err != nil {
		return fmt.Errorf("unbind %q: %w", text, err)
	}
	return nil
}

// Disconnect stops dialling an endpoint, and ends its connections.
func (s *Socket) Disconnect(text string) error {
	addr, err := transport.ParseConnect(text)
	if err == nil {
		err = s.withdraw(func(e *endpoint) bool { return e.dials() && e.addr == addr })
	}
	if err != nil {
		return fmt.Errorf("disconnect %q: %w", text, err)
	}
	return nil
}

// withdraw removes the endpoints that match, and dismisses their peers. It takes
// the lock itself.
func (s *Socket) withdraw(match func(*endpoint) bool) error {
	s.mu.Lock()
	if s.phase == closed {
		s.mu.Unlock()
		return net.ErrClosed
	}
	removed := s.removeEndpoints(match)
	for _, p := range s.peers {
		if match(p.origin) && p.state == peerOpen {
			s.role.dismiss(p)
		}
	}
	s.mu.Unlock()
	closeListeners(removed)
	if len(removed) == 0 {
		return errors.New("the socket has no such endpoint")
	}
	return nil
}

// removeEndpoints stops the endpoints that match from making new connections.
// The caller passes the result to closeListeners once it has let go of the lock.
func (s *Socket) removeEndpoints(match func(*endpoint) bool) (removed []*endpoint) {
	s.endpoints = slices.DeleteFunc(s.endpoints, func(e *endpoint) bool {
		if !match(e) {
			return false
		}
		e.cancel()
		if e.dials() {
			s.dialers--
		}
		removed = append(removed, e)
		return true
	})
	s.wakeAll(&s.changed)
	return removed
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

// namesPeer reports whether a connection's remote address tells its peer from others.
func (e *endpoint) namesPeer(remote, local net.Addr) bool {
	switch remote.(type) {
	case *net.TCPAddr:
		return true
	case nil, *net.UnixAddr:
		return false
	}
	return e.custom && local != nil && remote.String() != "" && remote.String() != local.String()
}

// HasEndpoints reports whether the socket listens or dials anywhere.
func (s *Socket) HasEndpoints() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.endpoints) > 0
}

package engine

// This file is how the application adds and removes endpoints.

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/zws"
	"github.com/skeinmq/skein/transport"
)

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
	t, err := s.endpoints.transports.Find(asked)
	if err != nil {
		return "", err
	}
	l, err := t.Listen(asked)
	if err != nil {
		return "", err
	}
	bound := transport.Endpoint{Scheme: asked.Scheme, Address: l.Addr().String()}
	warnIfPlaintext(&s.cfg, bound)
	return s.newEndpoint(bound, asked).listen(l)
}

// BindListener accepts connections from l, and closes it when done.
func (s *Socket) BindListener(l net.Listener) (string, error) {
	if duplex.IsNil(l) || duplex.IsNil(l.Addr()) {
		return "", errors.New("bind: the listener is nil, or its Addr is")
	}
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
	// A listener of package tls keeps the scheme tcp, since its clients add TLS with a dialer
	// of their own.
	if bound.Scheme == "tcp" && s.cfg.TLS != nil && !duplex.IsTLSListener(l) {
		bound.Scheme = "tls"
	}
	return s.newEndpoint(bound, asked).listen(adopted)
}

// WebSocketHandler returns a handler whose requests become connections.
func (s *Socket) WebSocketHandler() (http.Handler, error) {
	l, handler := zws.NewHandler(webSocketOptions(&s.cfg, s.kind), s.cfg.TLS, s.cfg.HandshakeTimeout)
	name := transport.Endpoint{Scheme: "ws", Address: l.Addr().String()}
	if _, err := s.newEndpoint(name, name).listen(l); err != nil {
		return nil, err
	}
	return handler, nil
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
	warnIfPlaintext(&s.cfg, addr)
	return nil
}

func (s *Socket) connect(addr transport.Endpoint) error {
	dialer, err := s.endpoints.transports.Find(addr)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	again := slices.ContainsFunc(s.endpoints.all, func(e *endpoint) bool { return e.dials() && e.addr == addr })
	if again && s.kind.connectsOnce() && s.phase == running {
		return nil
	}
	return s.newEndpoint(addr, addr).connect(dialer)
}

func (s *Socket) newEndpoint(addr, asked transport.Endpoint) *endpoint {
	return &endpoint{s: s, addr: addr, asked: asked, name: addr.String(), custom: s.endpoints.transports.IsUsers(addr)}
}

// Unbind stops listening on an endpoint, and ends its connections.
func (s *Socket) Unbind(text string) error {
	addr, err := transport.ParseBind(text)
	if err == nil {
		err = s.removeEndpoints(func(e *endpoint) bool { return !e.dials() && (e.addr == addr || e.asked == addr) })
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
		err = s.removeEndpoints(func(e *endpoint) bool { return e.dials() && e.addr == addr })
	}
	if err != nil {
		return fmt.Errorf("disconnect %q: %w", text, err)
	}
	return nil
}

// removeEndpoints removes the endpoints that match, and disconnects their peers without loss.
// It takes the lock itself.
func (s *Socket) removeEndpoints(match func(*endpoint) bool) error {
	s.mu.Lock()
	if s.phase == closed {
		s.mu.Unlock()
		return net.ErrClosed
	}
	removed := s.endpoints.remove(match)
	for _, p := range s.peers.all {
		if match(p.origin) && p.state == peerOpen {
			p.role.disconnect()
		}
	}
	s.mu.Unlock()
	closeListeners(removed)
	if len(removed) == 0 {
		return errors.New("the socket has no such endpoint")
	}
	return nil
}

// HasEndpoints reports whether the socket listens or dials anywhere.
func (s *Socket) HasEndpoints() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.endpoints.all) > 0
}

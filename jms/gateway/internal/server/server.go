// Package server has what the STOMP and AMQP listeners share: binding, accepting, TLS and the
// limits on connections. It knows no protocol, and no node.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/internal/descriptor"
	"github.com/skeinmq/skein/internal/ratelog"
	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/transport"
)

// maxOverLimit is how many connections beyond the limit are told of the limit. Telling a
// client takes a goroutine, so any further connections are just closed.
const maxOverLimit = 64

// errClosing is the cause with which a server's context ends.
var errClosing = errors.New("the node is closing")

// A Server accepts connections for a protocol.
type Server struct {
	// Errors counts the connections that were refused. The protocol adds its own errors.
	Errors atomic.Uint64
	// Logger is Config.Logger, or one that discards. It is never nil.
	Logger *slog.Logger

	cfg       Config
	serve     func(context.Context, *Conn)
	endpoints []string
	// registry has the current Authorize and TLS, in place of those in cfg.
	registry  *trust.Registry
	switching sync.Mutex // held during Reconfigure

	ctx         context.Context
	stop        context.CancelCauseFunc
	running     sync.WaitGroup
	connections atomic.Int64
	warnings    sync.Map // a *ratelog.Limiter for each event
}

// Listen binds the endpoints, and calls serve for each connection, on a goroutine of its own.
// It closes the connection when serve returns. The context of serve ends at Close, when done
// is closed, or when Reconfigure refuses the client. A connection may arrive before Listen has
// returned, so serve must take the server from its Conn.
func Listen(done <-chan struct{}, cfg Config, serve func(ctx context.Context, c *Conn)) (*Server, error) {
	endpoints, err := cfg.endpoints()
	if err != nil {
		return nil, err
	}
	s := New(done, cfg, serve)
	for _, e := range endpoints {
		if err := s.bind(e); err != nil {
			s.Close()
			return nil, fmt.Errorf("bind %q: %w", e, err)
		}
	}
	return s, nil
}

// New is Listen without any port. The server serves only the connections that are passed to
// Admit, which is what a test on the fake clock needs.
func New(done <-chan struct{}, cfg Config, serve func(ctx context.Context, c *Conn)) *Server {
	cfg.MaxConnections = cmp.Or(cfg.MaxConnections, 4096)
	s := &Server{cfg: cfg, serve: serve, Logger: cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))}
	s.registry = trust.NewRegistry(trust.Settings{Authorize: cfg.Authorize, TLS: cfg.TLS})
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.running.Go(func() {
		select {
		case <-done:
			s.stop(errClosing)
		case <-s.ctx.Done():
		}
	})
	return s
}

func (s *Server) bind(e endpoint) error {
	var secure *tls.Config
	if schemename.UsesTLS(e.Scheme) {
		secure = s.registry.ServerTLS()
		if secure == nil {
			return errors.New("it needs a TLS certificate")
		}
	}
	parts, _ := e.Parts() // it has been parsed
	certified := trust.RequiresCertificates(secure)
	if !s.Authenticates() && !certified && !s.cfg.Insecure && !transport.IsLocal(s.ctx, transport.TCP{}, e.Endpoint) {
		return errors.New("other machines could connect, and nothing authenticates them: set up passwords or client certificates, or choose insecure")
	}
	// Package net has an empty host or port where an endpoint has a wildcard.
	listener, err := net.Listen("tcp", strings.ReplaceAll(parts.HostPort(), "*", ""))
	if err != nil {
		return err
	}
	e.Address = listener.Addr().String() + parts.Path
	s.endpoints = append(s.endpoints, e.String())
	s.running.Go(func() { s.accept(listener, secure) })
	s.running.Go(func() {
		<-s.ctx.Done()
		_ = listener.Close()
	})
	return nil
}

func (s *Server) accept(listener net.Listener, secure *tls.Config) {
	for s.ctx.Err() == nil {
		raw, err := listener.Accept()
		if err != nil { // closed, or out of descriptors for now
			select {
			case <-time.After(100 * time.Millisecond):
				s.Warn("cannot accept "+s.cfg.a()+" client", "cause", err)
			case <-s.ctx.Done():
			}
			continue
		}
		if err := descriptor.AdmitClient(raw); err != nil {
			s.Errors.Add(1)
			s.Warn("refused "+s.cfg.a()+" connection", "address", raw.RemoteAddr(), "cause", err)
			_ = raw.Close()
			continue
		}
		s.Admit(raw, secure)
	}
}

// Admit serves a connection, within the limit. It has TLS unless secure is nil.
func (s *Server) Admit(raw net.Conn, secure *tls.Config) {
	over := int(s.connections.Add(1)) - s.cfg.MaxConnections
	if over > maxOverLimit {
		s.connections.Add(-1)
		s.Errors.Add(1)
		_ = raw.Close()
		return
	}
	c := &Conn{TimeoutConn: TimeoutConn{Conn: raw}, Server: s, secure: secure, handshake: trust.Handshake{Settings: s.registry.Current(), FixedUser: true}}
	if over > 0 {
		c.OverLimit = fmt.Errorf("this node has its limit of %d %s clients", s.cfg.MaxConnections, s.cfg.Protocol)
	}
	s.running.Go(func() {
		defer s.connections.Add(-1)
		defer raw.Close()
		var ctx context.Context
		ctx, c.end = context.WithCancelCause(s.ctx)
		defer c.end(nil)
		s.serve(ctx, c)
		c.registration.Release()
	})
}

// Warn logs an event that clients can cause at will, at a limited rate for each event. It
// keeps a limiter for each text of event, so there must be few different texts.
func (s *Server) Warn(event string, args ...any) {
	limiter, _ := s.warnings.LoadOrStore(event, new(ratelog.Limiter))
	limiter.(*ratelog.Limiter).Warn(s.Logger, event, args...)
}

// Endpoints returns the endpoints that the server is bound to, with any wildcard filled in.
func (s *Server) Endpoints() []string { return slices.Clone(s.endpoints) }

// Connections counts the connections that are being served.
func (s *Server) Connections() int { return int(s.connections.Load()) }

// Close stops listening, ends the context of serve, and waits for every call of serve to
// return. It may be called again.
func (s *Server) Close() {
	s.stop(errClosing)
	s.running.Wait()
}

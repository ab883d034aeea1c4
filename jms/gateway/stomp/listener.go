package stomp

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
	"github.com/skeinmq/skein/internal/websocket"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket/security"
	"github.com/skeinmq/skein/transport"
)

// Config sets up a Listener.
type Config struct {
	// Bind is where to listen: HOST:PORT, or the same after "tcp://" or "tls://".
	// Each takes WebSocket clients too, on any path, so "ws://" and "wss://" mean
	// the same as those.
	Bind []string
	// TLS is for the endpoints that have it.
	TLS *tls.Config

	// Authorize admits a client, whose login and passcode it sees as PLAIN's, and
	// names its user. The node's Authorize then decides what that user may do.
	// Without it, every client is admitted with no user.
	Authorize security.Authorizer
	// Insecure lets it listen beyond this machine although it admits everyone.
	Insecure bool
	// Origins are the hosts, such as "*.example.com", whose web pages may connect.
	Origins []string

	// MaxFrameSize bounds a client's frames. The default is 16 MiB.
	MaxFrameSize int
	// MaxConnections bounds the clients. The default is 4,096. Fewer are admitted
	// if the process is short of file descriptors.
	MaxConnections int

	// Logger, if set, is told of the clients that get an error.
	Logger *slog.Logger
}

// A Listener serves STOMP 1.0 to 1.2 for a node.
type Listener struct {
	node      *jms.Node
	cfg       Config
	endpoints []string

	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup

	subscribers subscribers

	connections     atomic.Int64
	errors, dropped atomic.Uint64
}

// Stats is a snapshot of a Listener.
type Stats struct {
	Connections int
	// Errors counts the connections that were refused, or ended with an ERROR.
	Errors uint64
	// Dropped counts the messages that were read and not confirmed: those that
	// were refused or followed one that was, and replies whose requester had gone.
	Dropped uint64
}

var errClosing = errors.New("the node is closing")

// Listen starts to serve, until Close or until the node stops.
func Listen(node *jms.Node, cfg Config) (*Listener, error) {
	endpoints, err := cfg.endpoints()
	if err != nil {
		return nil, err
	}
	cfg.MaxFrameSize, cfg.MaxConnections = cmp.Or(cfg.MaxFrameSize, 16<<20), cmp.Or(cfg.MaxConnections, 4096)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	l := &Listener{node: node, cfg: cfg}
	l.ctx, l.stop = context.WithCancelCause(context.Background())
	for _, e := range endpoints {
		if err := l.bind(e); err != nil {
			_ = l.Close() // it has no error
			return nil, fmt.Errorf("bind %q: %w", e, err)
		}
	}
	l.running.Go(func() {
		select {
		case <-node.Done():
			l.stop(errClosing)
		case <-l.ctx.Done():
		}
	})
	return l, nil
}

// Check returns what Listen would find wrong with cfg, before it tried to listen.
func (cfg Config) Check() error {
	_, err := cfg.endpoints()
	return err
}

func (cfg Config) endpoints() (endpoints []transport.Endpoint, _ error) {
	switch {
	case len(cfg.Bind) == 0:
		return nil, errors.New("a STOMP listener needs somewhere to bind")
	case cfg.MaxConnections < 0 || cfg.MaxFrameSize < 0 || cfg.MaxFrameSize > jms.MaxMessageSize:
		return nil, errors.New("a STOMP listener's limits cannot be negative, and a frame has at most 64 MiB")
	}
	if err := websocket.CheckOrigins(cfg.Origins); err != nil {
		return nil, err
	}
	for _, text := range cfg.Bind {
		e, err := parseBind(text)
		if err != nil {
			return nil, fmt.Errorf("bind %q: %w", text, err)
		}
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}

// parseBind takes an endpoint over TCP, whose scheme is tcp if it has none.
func parseBind(text string) (transport.Endpoint, error) {
	if !strings.Contains(text, "://") {
		text = "tcp://" + strings.TrimSpace(text)
	}
	if e, err := transport.Parse(text); err == nil {
		if parts, err := e.Parts(); !e.UsesTCP() || err == nil && parts.Port == "" {
			return transport.Endpoint{}, errors.New("write HOST:PORT, such as 127.0.0.1:61613, or tls://HOST:PORT")
		}
	}
	return transport.ParseBind(text)
}

func (l *Listener) bind(e transport.Endpoint) error {
	var secure *tls.Config
	if e.UsesTLS() {
		if secure = l.cfg.TLS; secure == nil {
			return errors.New("it needs a TLS certificate")
		}
	}
	parts, _ := e.Parts() // it has been parsed
	certified := secure != nil && secure.ClientAuth == tls.RequireAndVerifyClientCert
	if l.cfg.Authorize == nil && !certified && !l.cfg.Insecure && !transport.IsLocal(l.ctx, transport.TCP{}, e) {
		return errors.New("other machines could connect, and nothing authenticates them: set up passwords or client certificates, or choose insecure")
	}
	// Package net has an empty host or port where an endpoint has a wildcard.
	listener, err := net.Listen("tcp", strings.ReplaceAll(parts.HostPort(), "*", ""))
	if err != nil {
		return err
	}
	e.Address = listener.Addr().String() + parts.Path
	l.endpoints = append(l.endpoints, e.String())
	l.running.Go(func() { l.accept(listener, secure) })
	l.running.Go(func() {
		<-l.ctx.Done()
		_ = listener.Close()
	})
	return nil
}

func (l *Listener) accept(listener net.Listener, secure *tls.Config) {
	var failures, refusals ratelog.Limiter
	for l.ctx.Err() == nil {
		raw, err := listener.Accept()
		if err != nil { // closed, or out of descriptors for now
			select {
			case <-time.After(100 * time.Millisecond):
				failures.Warn(l.cfg.Logger, "cannot accept a STOMP client", "cause", err)
			case <-l.ctx.Done():
			}
			continue
		}
		if err := descriptor.AdmitClient(raw); err != nil {
			l.errors.Add(1)
			refusals.Warn(l.cfg.Logger, "refused a STOMP connection", "address", raw.RemoteAddr(), "cause", err)
			_ = raw.Close()
			continue
		}
		// A few past the limit are told of it, which takes a goroutine.
		over := int(l.connections.Add(1)) - l.cfg.MaxConnections
		if over > 64 {
			l.connections.Add(-1)
			l.errors.Add(1)
			_ = raw.Close()
			continue
		}
		l.running.Go(func() {
			defer l.connections.Add(-1)
			l.serve(raw, secure, over > 0)
		})
	}
}

// Endpoints returns those that it listens on, with any wildcard filled in.
func (l *Listener) Endpoints() []string { return slices.Clone(l.endpoints) }

// Stats returns a snapshot.
func (l *Listener) Stats() Stats {
	return Stats{Connections: int(l.connections.Load()), Errors: l.errors.Load(), Dropped: l.dropped.Load()}
}

// Close ends every connection, and leaves the node open. What clients have not
// acknowledged is delivered again. It may be called again, and always returns nil.
func (l *Listener) Close() error {
	l.stop(errClosing)
	l.running.Wait()
	return nil
}

package amqp

import (
	"cmp"
	"crypto/tls"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/skeinmq/skein/internal/ratelog"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
	"github.com/skeinmq/skein/socket/security"
)

// Config sets up a Listener.
type Config struct {
	// Bind is where to listen: HOST:PORT, or the same after "tcp://" or "tls://".
	// "amqp://" and "amqps://" mean the same as those.
	Bind []string
	// TLS is for the endpoints that have it.
	TLS *tls.Config
	// Authorize admits a client, and names its user. The node's Authorize then decides
	// what that user may do. Without it, every password is admitted with no user.
	//
	// A client with a verified certificate may log in by the Mechanism "EXTERNAL". Its User
	// is then the certificate's common name, which is also its user if there is no Authorize.
	Authorize security.Authorizer
	// Insecure lets it listen beyond this machine although it admits everyone.
	Insecure bool
	// MaxMessageSize bounds a message's body. The default is 16 MiB.
	MaxMessageSize int
	// MaxConnections bounds the clients. The default is 4,096. Fewer are admitted
	// if the process is short of file descriptors.
	MaxConnections int
	// Logger, if set, is told of the clients that get an error.
	Logger *slog.Logger
}

// A Listener serves AMQP 0-9-1 for a node.
type Listener struct {
	node   *jms.Node
	cfg    Config
	server *server.Server

	channels, blocked   atomic.Int64
	unroutable, dropped atomic.Uint64
	// unreplicated limits the warnings about quorum queues.
	unreplicated ratelog.Limiter
}

// Stats is a snapshot of a Listener.
type Stats struct {
	Connections, Channels int
	// Blocked counts the connections whose messages wait for room.
	Blocked int
	// Errors counts the connections that were refused, and the connections and channels
	// that were closed with an error.
	Errors uint64
	// Unroutable counts the messages that no queue took, whether returned or not. Dropped
	// counts the others that were read and not stored.
	Unroutable, Dropped uint64
}

// Listen starts to serve, until Close or until the node stops.
func Listen(node *jms.Node, cfg Config) (*Listener, error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	l := newListener(node, cfg)
	var err error
	if l.server, err = server.Listen(node.Done(), cfg.server(), l.serve); err != nil {
		return nil, err
	}
	return l, nil
}

func newListener(node *jms.Node, cfg Config) *Listener {
	cfg.MaxMessageSize = cmp.Or(cfg.MaxMessageSize, 16<<20)
	return &Listener{node: node, cfg: cfg}
}

// Check returns what Listen would find wrong with cfg, before it tried to listen.
func (cfg Config) Check() error {
	if cfg.MaxMessageSize < 0 || cfg.MaxMessageSize > jms.MaxMessageSize {
		return errors.New("an AMQP listener's limits cannot be negative, and a message has at most 64 MiB")
	}
	return cfg.server().Check()
}

func (cfg Config) server() server.Config {
	return server.Config{
		Protocol: "AMQP", Example: "127.0.0.1:5672", Scheme: "amqp", TLSScheme: "amqps",
		Bind: cfg.Bind, TLS: cfg.TLS, Authorize: cfg.Authorize, Insecure: cfg.Insecure,
		MaxConnections: cfg.MaxConnections, Logger: cfg.Logger,
	}
}

// Reconfigure gives a running listener the Authorize and TLS of cfg, and ignores the rest. It
// judges each client's login and certificate again, ends the connections of those that are
// refused or would be another user, and returns how many.
//
// It fails, and changes nothing, if Authorize or TLS would come or go, or if TLS would stop
// requiring client certificates.
func (l *Listener) Reconfigure(cfg Config) (disconnected int, _ error) {
	return l.server.Reconfigure(cfg.Authorize, cfg.TLS)
}

// Endpoints returns those that it listens on, with any wildcard filled in.
func (l *Listener) Endpoints() []string { return l.server.Endpoints() }

// Stats returns a snapshot.
func (l *Listener) Stats() Stats {
	return Stats{
		Connections: l.server.Connections(), Channels: int(l.channels.Load()), Blocked: int(l.blocked.Load()),
		Errors: l.server.Errors.Load(), Unroutable: l.unroutable.Load(), Dropped: l.dropped.Load(),
	}
}

// Close ends every connection, and leaves the node open. What clients have not
// acknowledged is delivered again. It may be called again, and always returns nil.
func (l *Listener) Close() error {
	l.server.Close()
	return nil
}

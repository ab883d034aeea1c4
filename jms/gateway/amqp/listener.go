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
	// Bind lists where to listen. Each entry is HOST:PORT, optionally after "tcp://" or
	// "tls://". "amqp://" means the same as "tcp://", and "amqps://" the same as "tls://".
	Bind []string
	// TLS sets up the endpoints that use TLS.
	TLS *tls.Config
	// Authorize admits a client, and names its user. The node's own Authorize then decides
	// what that user may do. If Authorize is nil, any password is admitted, with no user.
	//
	// A client with a verified certificate may log in by the Mechanism "EXTERNAL". Its User is
	// then the certificate's common name. If Authorize is nil, that name becomes the client's
	// user.
	Authorize security.Authorizer
	// Insecure lets the listener accept clients from other machines although nothing
	// authenticates them.
	Insecure bool
	// MaxMessageSize bounds the bytes of a message's body. The default is 16 MiB.
	MaxMessageSize int
	// MaxConnections bounds the number of clients. The default is 4,096. Fewer are admitted if
	// the process is short of file descriptors.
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
	// Unroutable counts the messages that no queue took, whether or not they were returned to
	// the client. Dropped counts all other messages that were read and not stored.
	Unroutable, Dropped uint64
}

// Listen starts a listener for a node. The listener serves until Close, or until the node
// stops.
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

// Check returns the error that Listen would return for a mistake in cfg. It does not try to
// listen.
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

// Reconfigure gives a running listener the Authorize and TLS of cfg, and ignores the other
// fields. It checks each client's login and certificate again. It disconnects the clients that
// are now refused or would be another user, and returns how many those were.
//
// It fails, and changes nothing, if Authorize or TLS would be added or removed, or if TLS
// would stop requiring client certificates.
func (l *Listener) Reconfigure(cfg Config) (disconnected int, _ error) {
	return l.server.Reconfigure(cfg.Authorize, cfg.TLS)
}

// Endpoints returns the endpoints that the listener is bound to, with any wildcard filled in.
func (l *Listener) Endpoints() []string { return l.server.Endpoints() }

// Stats returns the listener's current state and counters.
func (l *Listener) Stats() Stats {
	return Stats{
		Connections: l.server.Connections(), Channels: int(l.channels.Load()), Blocked: int(l.blocked.Load()),
		Errors: l.server.Errors.Load(), Unroutable: l.unroutable.Load(), Dropped: l.dropped.Load(),
	}
}

// Close ends every connection, and leaves the node open. Messages that clients have not
// acknowledged are delivered again. Close may be called more than once, and always returns
// nil.
func (l *Listener) Close() error {
	l.server.Close()
	return nil
}

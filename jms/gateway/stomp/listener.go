package stomp

import (
	"cmp"
	"crypto/tls"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/skeinmq/skein/internal/websocket"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
	"github.com/skeinmq/skein/socket/security"
)

// Config sets up a Listener.
type Config struct {
	// Bind lists where to listen. Each entry is HOST:PORT, optionally after "tcp://" or
	// "tls://". Every endpoint also takes WebSocket clients, on any path, so "ws://" means the
	// same as "tcp://", and "wss://" the same as "tls://".
	Bind []string
	// TLS sets up the endpoints that use TLS.
	TLS *tls.Config

	// Authorize admits a client, and names its user. It sees the client's login and passcode
	// as the user and password of PLAIN. The node's own Authorize then decides what that user
	// may do. If Authorize is nil, every client is admitted, with no user.
	Authorize security.Authorizer
	// Insecure lets the listener accept clients from other machines although nothing
	// authenticates them.
	Insecure bool
	// Origins are the hosts, such as "*.example.com", whose web pages may connect.
	Origins []string

	// MaxFrameSize bounds the bytes of each frame from a client. The default is 16 MiB.
	MaxFrameSize int
	// MaxConnections bounds the number of clients. The default is 4,096. Fewer are admitted if
	// the process is short of file descriptors.
	MaxConnections int

	// Logger, if set, is told of the clients that get an error.
	Logger *slog.Logger
}

// A Listener serves STOMP 1.0 to 1.2 for a node.
type Listener struct {
	node   *jms.Node
	cfg    Config
	server *server.Server

	subscribers subscribers
	dropped     atomic.Uint64
}

// Stats is a snapshot of a Listener.
type Stats struct {
	Connections int
	// Errors counts the connections that were refused, or ended with an ERROR.
	Errors uint64
	// Dropped counts the messages that were read and not confirmed. Those are the messages
	// that were refused, the messages that followed a refused one, and the replies whose
	// requester had gone.
	Dropped uint64
}

// Listen starts a listener for a node. The listener serves until Close, or until the node
// stops.
func Listen(node *jms.Node, cfg Config) (*Listener, error) {
	err := cfg.Check()
	if err != nil {
		return nil, err
	}
	cfg.MaxFrameSize, cfg.Logger = cmp.Or(cfg.MaxFrameSize, 16<<20), cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	l := &Listener{node: node, cfg: cfg}
	l.server, err = server.Listen(node.Done(), cfg.server(), l.serve)
	if err != nil {
		return nil, err
	}
	return l, nil
}

// Check returns the error that Listen would return for a mistake in cfg. It does not try to
// listen.
func (cfg Config) Check() error {
	if cfg.MaxConnections < 0 || cfg.MaxFrameSize < 0 || cfg.MaxFrameSize > jms.MaxMessageSize {
		return errors.New("a STOMP listener's limits cannot be negative, and a frame has at most 64 MiB")
	}
	return cmp.Or(websocket.CheckOrigins(cfg.Origins), cfg.server().Check())
}

func (cfg Config) server() server.Config {
	return server.Config{
		Protocol: "STOMP", Example: "127.0.0.1:61613", Scheme: "ws", TLSScheme: "wss",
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
	return Stats{Connections: l.server.Connections(), Errors: l.server.Errors.Load(), Dropped: l.dropped.Load()}
}

// Close ends every connection, and leaves the node open. Messages that clients have not
// acknowledged are delivered again. Close may be called more than once, and always returns
// nil.
func (l *Listener) Close() error {
	l.server.Close()
	return nil
}

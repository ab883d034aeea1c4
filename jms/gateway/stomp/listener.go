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
	// Dropped counts the messages that were read and not confirmed: those that
	// were refused or followed one that was, and replies whose requester had gone.
	Dropped uint64
}

// Listen starts to serve, until Close or until the node stops.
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

// Check returns what Listen would find wrong with cfg, before it tried to listen.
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
	return Stats{Connections: l.server.Connections(), Errors: l.server.Errors.Load(), Dropped: l.dropped.Load()}
}

// Close ends every connection, and leaves the node open. What clients have not
// acknowledged is delivered again. It may be called again, and always returns nil.
func (l *Listener) Close() error {
	l.server.Close()
	return nil
}

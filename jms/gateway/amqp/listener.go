package amqp

import (
	"crypto/tls"
	"errors"
	"log/slog"

	"github.com/skeinmq/skein/jms"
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
	// what that user may do. Without it, every login is admitted with no user. A client
	// with a verified certificate may log in by EXTERNAL, as the certificate's common name.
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
type Listener struct{}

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
func Listen(*jms.Node, Config) (*Listener, error) { return nil, errors.ErrUnsupported }

// Check returns what Listen would find wrong with cfg, before it tried to listen.
func (cfg Config) Check() error { return nil }

// Endpoints returns those that it listens on, with any wildcard filled in.
func (l *Listener) Endpoints() []string { return nil }

// Stats returns a snapshot.
func (l *Listener) Stats() Stats { return Stats{} }

// Close ends every connection, and leaves the node open. What clients have not
// acknowledged is delivered again. It may be called again, and always returns nil.
func (l *Listener) Close() error { return nil }

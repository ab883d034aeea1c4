// Package gateway has the settings and statistics that the bridges share. A
// bridge moves messages between a node's destinations and another system:
// packages amqp, stomp and xmpp each have one, and package stomp also has a
// listener for stock clients.
//
// A bridge acknowledges a message at its source only once its target has
// confirmed it, so a failure may repeat a message and does not lose it.
// docs/bridges.md is the guide.
//
// The gateways use only the public API of package jms.
package gateway

import (
	"crypto/tls"
	"fmt"
	"log/slog"

	"github.com/skeinmq/skein/jms"
)

// Config sets up a bridge. Its package gives the forms of URL, and of the
// addresses at the other side.
type Config struct {
	// Name tells the bridge from the node's others. It is required, and should
	// stay the same from one start to the next.
	Name string
	// URL is the server's. It holds no user or password.
	URL      string
	User     string
	Password string `json:"-"`
	// TLS is for a URL whose scheme has TLS. The default trusts the system's
	// authorities.
	TLS *tls.Config

	Out []Out
	In  []In

	// Logger, if set, is told of connections and dead letters.
	Logger *slog.Logger
}

// An Out takes messages from the node to the other side.
type Out struct {
	// From is a queue, or a topic that may have wildcards.
	From     jms.Destination
	Selector string
	// Subscription names a durable subscription to a topic. Without one, the
	// bridge has a topic's messages only while it is open, and only in memory.
	Subscription string
	// To is an address at the other side.
	To string
	// Key is the routing key for an AMQP exchange. The default is the message's
	// RoutingKey, or else the name of its destination.
	Key string
}

// An In brings messages from the other side to the node.
type In struct {
	// From is an address at the other side.
	From string
	// Subscription names a durable subscription to a STOMP broker's topic.
	Subscription string
	To           jms.Destination
}

// A ConfigError is a setting that cannot be used. It is also a [jms.ErrInvalid].
type ConfigError struct {
	// List is "out" or "in" if the setting is a route's, and Index is its place.
	List  string
	Index int
	// Field is the setting's name, in lower case.
	Field string
	Err   error
}

func (e *ConfigError) Error() string {
	if e.List == "" {
		return fmt.Sprintf("%s: %v", e.Field, e.Err)
	}
	return fmt.Sprintf("%s[%d].%s: %v", e.List, e.Index+1, e.Field, e.Err)
}

func (e *ConfigError) Unwrap() []error { return []error{jms.ErrInvalid, e.Err} }

// Stats is a snapshot of a bridge. Its counters start at zero with the bridge.
type Stats struct {
	// Err is why some route is not working, or nil if all are.
	Err error
	// Sent counts the messages that the other side has confirmed, and Received
	// those that the node has.
	Sent, Received uint64
	// DeadLettered counts those that could not be mapped, or were refused.
	DeadLettered uint64
	// Dropped counts those that came back to a topic or an exchange that has had
	// them, and XMPP messages that no route takes.
	Dropped uint64
}

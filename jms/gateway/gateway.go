// Package gateway has the settings and statistics that the bridges share. A bridge moves
// messages between a node's destinations and another system. Packages amqp, stomp and xmpp
// each have a bridge. Packages amqp and stomp also have a listener, which lets stock clients
// of that protocol use the node.
//
// A bridge acknowledges a message at its source only after its target has confirmed the
// message. So a failure may deliver a message twice, but does not lose it. docs/bridges.md is
// the guide.
//
// The bridges use only the public API of package jms.
package gateway

import (
	"crypto/tls"
	"fmt"
	"log/slog"

	"github.com/skeinmq/skein/jms"
)

// Config sets up a bridge. The OpenBridge function of each protocol's package describes the
// forms of the URL, and of the addresses in the other system.
type Config struct {
	// Name tells the bridge apart from the node's other bridges. It is required, and should
	// stay the same from one start to the next.
	Name string
	// URL says where the other system's server is. It must not contain a user or a password.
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

// An Out is a route that takes messages from the node to the other system.
type Out struct {
	// From is a queue, or a topic that may have wildcards.
	From     jms.Destination
	Selector string
	// Subscription names a durable subscription to the topic in From. Without one, the bridge
	// gets the topic's messages only while the bridge is open, and keeps them only in memory.
	Subscription string
	// To is an address in the other system.
	To string
	// Key is the routing key for an AMQP exchange. The default is the message's
	// RoutingKey, or else the name of its destination.
	Key string
}

// An In is a route that brings messages from the other system to the node.
type In struct {
	// From is an address in the other system.
	From string
	// Subscription names a durable subscription to a STOMP broker's topic.
	Subscription string
	To           jms.Destination
}

// A ConfigError reports a setting that cannot be used. It also matches [jms.ErrInvalid].
type ConfigError struct {
	// List is "out" or "in" if the setting belongs to a route. Index is then the route's index
	// in that list.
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

// Stats is a snapshot of a bridge. Its counters start at zero when the bridge is opened.
type Stats struct {
	// Err says why some route is not working. It is nil if all routes are working.
	Err error
	// Sent counts the messages that the other system has confirmed. Received counts the
	// messages that the node has confirmed.
	Sent, Received uint64
	// DeadLettered counts the messages that could not be mapped, or were refused.
	DeadLettered uint64
	// Dropped counts the messages that came back to a topic or an exchange that they had
	// already passed through, and the XMPP messages that no route takes.
	Dropped uint64
}

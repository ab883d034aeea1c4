package stomp

import (
	"context"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

// A dialect is how one kind of broker expresses the things that STOMP leaves open.
type dialect interface {
	// headers maps a message for a SEND, and message maps a MESSAGE.
	headers(*codec.Message, *mapping.Body) ([]mapping.Header, error)
	message(*frame.Frame) (*codec.Message, error)
	// mayReuseID reports whether a MESSAGE's id is one that the broker made, and that
	// another broker, or this one after a restart, may give to a different message.
	mayReuseID(*frame.Frame) bool
	// makeDurable adds to a SUBSCRIBE its id, and the headers that make the subscription
	// outlast the connection.
	makeDurable(subscribe *frame.Frame, clientID, name string)
	// checkSource fails if an inward route from a path would miss messages.
	checkSource(ctx context.Context, as account, path string) error
}

// dialectOf returns the dialect of the broker that has sent a CONNECTED frame.
func dialectOf(connected *frame.Frame) dialect {
	version, named := strings.CutPrefix(connected.Get("server"), "RabbitMQ/")
	// RabbitMQ can be set to hide its name, but not the form of its sessions' ids.
	if named || !connected.Has("server") && strings.HasPrefix(connected.Get("session"), "session-") {
		return rabbitMQ{version}
	}
	server := connected.Get("server")
	return activeMQ{uniqueIDs: server == serverName || strings.HasPrefix(server, "ActiveMQ/")}
}

// activeMQ is the dialect of ActiveMQ and of Skein's listener, and serves for any
// broker that is unknown.
type activeMQ struct {
	// uniqueIDs says that the broker is known to give no two messages one message-id.
	uniqueIDs bool
}

func (activeMQ) headers(m *codec.Message, body *mapping.Body) ([]mapping.Header, error) {
	return mapping.Headers(m, body), nil
}

func (activeMQ) message(f *frame.Frame) (*codec.Message, error) {
	m, err := messageOf(f, false)
	if err == nil && m.ID == "" {
		m.ID = f.Get("message-id")
	}
	return m, err
}

func (a activeMQ) mayReuseID(f *frame.Frame) bool { return !a.uniqueIDs && f.Get(mapping.ID) == "" }

func (activeMQ) makeDurable(subscribe *frame.Frame, _, name string) {
	subscribe.Add("id", "0")
	subscribe.Add("activemq.subscriptionName", name)
	subscribe.Add("durable-subscription-name", name)
}

func (activeMQ) checkSource(context.Context, account, string) error { return nil }

package topology

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/skeinmq/skein/internal/ratelog"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// reservedPrefix starts the names that only the server may give out.
const reservedPrefix = "amq."

// A Channel acts for one AMQP channel. Only one goroutine at a time may call Handle and Queue.
// Any goroutine may call Refusal.
type Channel struct {
	Session session.Session
	// Logger, if set, is warned of each quorum queue that is not replicated.
	// Unreplicated, which a listener's channels share, limits the rate of those warnings.
	Logger       *slog.Logger
	Unreplicated *ratelog.Limiter
	// VirtualHost is only for the texts of errors.
	VirtualHost string

	lastQueue string // the AMQP name in the latest queue.declare-ok
}

// Handle acts on a request of the class exchange or queue, and returns its answer,
// which is nil if the client asked for none. An error is a *protocol.Error.
func (c *Channel) Handle(ctx context.Context, m protocol.Method) (protocol.Method, error) {
	var (
		answer protocol.Method
		noWait bool
		err    error
	)
	switch m := m.(type) {
	case *protocol.ExchangeDeclare:
		answer, noWait = &protocol.ExchangeDeclareOk{}, m.NoWait
		err = c.declareExchange(ctx, m)
	case *protocol.ExchangeDelete:
		answer, noWait = &protocol.ExchangeDeleteOk{}, m.NoWait
		err = c.deleteExchange(ctx, m)
	case *protocol.ExchangeBind:
		answer, noWait = &protocol.ExchangeBindOk{}, m.NoWait
		err = c.bind(ctx, binding{source: m.Source, target: m.Destination, key: m.RoutingKey, arguments: m.Arguments})
	case *protocol.ExchangeUnbind:
		answer, noWait = &protocol.ExchangeUnbindOk{}, m.NoWait
		err = c.unbind(ctx, binding{source: m.Source, target: m.Destination, key: m.RoutingKey, arguments: m.Arguments})
	case *protocol.QueueDeclare:
		noWait = m.NoWait
		answer, err = c.declareQueue(ctx, m)
	case *protocol.QueueBind:
		answer, noWait = &protocol.QueueBindOk{}, m.NoWait
		err = c.bind(ctx, binding{source: m.Exchange, target: m.Queue, toQueue: true, key: m.RoutingKey, arguments: m.Arguments})
	case *protocol.QueueUnbind:
		answer = &protocol.QueueUnbindOk{}
		err = c.unbind(ctx, binding{source: m.Exchange, target: m.Queue, toQueue: true, key: m.RoutingKey, arguments: m.Arguments})
	case *protocol.QueuePurge:
		noWait = m.NoWait
		answer, err = c.purgeQueue(ctx, m)
	case *protocol.QueueDelete:
		noWait = m.NoWait
		answer, err = c.deleteQueue(ctx, m)
	default:
		err = protocol.CommandInvalid.Errorf("%s is not a request that a client may send", m.Name())
	}
	if err != nil || noWait {
		return nil, err
	}
	return answer, nil
}

// Queue returns the destination of a queue. An empty name means the queue that the
// channel declared last.
func (c *Channel) Queue(amqpName string) (destination string, _ error) {
	name, err := c.orLastQueue(amqpName)
	if err != nil {
		return "", err
	}
	return envelope.Queue(name), nil
}

func (c *Channel) orLastQueue(name string) (string, error) {
	switch {
	case name != "":
		return name, nil
	case c.lastQueue == "":
		return "", protocol.NotFound.Errorf("no previously declared queue")
	}
	return c.lastQueue, nil
}

// mustCreate reports whether a declaration is to create a destination, given what Describe
// returned. A destination that only a linked node has is created here too, so that it can be
// bound. A client that may not declare uses the linked node's destination.
func (c *Channel) mustCreate(destination string, d *session.Description, err error) bool {
	return errors.Is(err, wire.NotFound) || err == nil && d.Elsewhere && c.Session.Allow(wire.MayDeclare, destination) == nil
}

var lineEnds = strings.NewReplacer("\r", "", "\n", "")

// withoutLineEnds returns a name as RabbitMQ reads it in a declare, a delete, a bind
// and an unbind. Its other methods take a name as it is.
func withoutLineEnds(name string) string { return lineEnds.Replace(name) }

// bareName returns a destination without its kind.
func bareName(destination string) string {
	_, name := wire.Split(destination)
	return name
}

func storageOf(durable bool) string {
	if durable {
		return wire.Durable
	}
	return wire.Transient
}

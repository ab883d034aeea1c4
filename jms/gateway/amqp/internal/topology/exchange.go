package topology

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/internal/wellknown"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// alternateExchange is the only argument that RabbitMQ reads for the four standard types.
const alternateExchange = "alternate-exchange"

// Provide makes the exchanges that AMQP promises to every client, unless they are there.
// They count as durable even at a node that has no directory.
func Provide(ctx context.Context, s session.Session) error {
	durable := string(newRecord(true, nil, nil))
	kinds := wellknown.StandardExchanges()
	var exchanges []wire.Exchange
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		exchanges = append(exchanges, wire.Exchange{Name: name, Kind: kinds[name], Arguments: durable})
	}
	return s.Provide(ctx, &wire.Resources{Exchanges: exchanges})
}

func (c *Channel) declareExchange(ctx context.Context, m *protocol.ExchangeDeclare) error {
	if !m.Passive {
		if err := checkExchangeType(m.Type); err != nil {
			return err
		}
	}
	name := withoutLineEnds(m.Exchange)
	if name == "" {
		return defaultExchangeRefused()
	}
	destination := envelope.Exchange(name)
	d, err := c.Session.Describe(ctx, destination)
	if !m.Passive && c.mustCreate(destination, &d, err) {
		d, err = c.createExchange(ctx, name, m)
	}
	switch {
	case err != nil:
		return c.Refusal(err, destination)
	case m.Passive, d.Exchange.Name == "": // an older linked node tells only that it has the exchange
		return nil
	}
	return compareExchange(&d.Exchange, m, c.labelOf("exchange", name))
}

func checkExchangeType(typ string) error {
	switch {
	case typ == wire.Direct, typ == wire.Fanout, typ == wire.Topic, typ == wire.Headers:
		return nil
	case strings.HasPrefix(typ, "x-"): // a plugin's, which may well work at RabbitMQ
		return protocol.PreconditionFailed.Errorf("unknown exchange type '%s': Skein supports direct, fanout, topic and headers", typ)
	}
	return protocol.PreconditionFailed.Errorf("unknown exchange type '%s'", typ)
}

func (c *Channel) createExchange(ctx context.Context, name string, m *protocol.ExchangeDeclare) (session.Description, error) {
	alternate := valueIn(m.Arguments, alternateExchange)
	switch label := c.labelOf("exchange", name); {
	case strings.HasPrefix(name, reservedPrefix):
		return session.Description{}, reserved("exchange", name)
	case !alternate.given():
	case alternate.kind != stringKind:
		return session.Description{}, invalidType(alternate, alternateExchange, label)
	case shortString(alternate) != "":
		return session.Description{}, invalidArgument(alternateExchange, label, shortString(alternate))
	}
	def := wire.Exchange{
		Name: bareName(envelope.Exchange(name)), Kind: m.Type, Storage: storageOf(m.Durable), AutoDelete: m.AutoDelete, Internal: m.Internal,
		Arguments: string(newRecord(m.Durable, m.Arguments, []string{alternateExchange})),
	}
	// An exchange gets no alternate if it names itself or the default exchange, because
	// neither would route anything.
	if alternate.text != "" && alternate.text != name {
		def.Alternate = bareName(envelope.Exchange(alternate.text))
	}
	return c.Session.Create(ctx, &wire.Resources{Exchanges: []wire.Exchange{def}})
}

// compareExchange returns nil if m is equivalent to e.
func compareExchange(e *wire.Exchange, m *protocol.ExchangeDeclare, label string) error {
	r, c := record(e.Arguments), comparison{label: label}
	c.compare("type", stringValue(m.Type), stringValue(e.Kind))
	c.compare("durable", boolValue(m.Durable), boolValue(r.durable(e.Storage)))
	c.compare("auto_delete", boolValue(m.AutoDelete), boolValue(e.AutoDelete))
	c.compare("internal", boolValue(m.Internal), boolValue(e.Internal))
	switch received := valueIn(m.Arguments, alternateExchange); {
	case r != "":
		c.compare(alternateExchange, received, r.value(alternateExchange))
	case received.given():
		c.compare(alternateExchange, received, exchangeValue(e.Alternate))
	}
	return c.refusal
}

// deleteExchange succeeds if there is no such exchange.
func (c *Channel) deleteExchange(ctx context.Context, m *protocol.ExchangeDelete) error {
	name := withoutLineEnds(m.Exchange)
	switch {
	case name == "":
		return defaultExchangeRefused()
	case strings.HasPrefix(name, reservedPrefix):
		return protocol.AccessRefused.Errorf("deletion of system %s not allowed", c.labelOf("exchange", name))
	}
	destination := envelope.Exchange(name)
	switch _, err := c.Session.Delete(ctx, destination, wire.Terms{IfUnused: m.IfUnused}); {
	case err == nil, errors.Is(err, wire.NotFound):
		return nil
	case errors.Is(err, wire.InUse):
		return protocol.PreconditionFailed.Errorf("%s in use", c.label(destination))
	default:
		return c.Refusal(err, destination)
	}
}

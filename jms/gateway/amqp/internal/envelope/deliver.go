package envelope

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const deliveryCount = "x-delivery-count"

// Route returns the exchange and the routing key that an AMQP consumer sees for m.
func Route(m *codec.Message) (exchange, key string) {
	var o origin
	if strings.Contains(m.Destination, hashed) {
		o.read(m)
	}
	return o.route(m.Destination, m.RoutingKey, wire.KeysOf(m))
}

// route is Route for any destination that o's message has been sent to. It needs o only for a
// name that was replaced by a hash.
func (o *origin) route(destination, routingKey string, furtherKeys []string) (exchange, key string) {
	prefix, bare := wire.Split(destination)
	name, key := Name(destination), fromKey(routingKey)
	if strings.HasPrefix(name, hashed) && o.destination() == destination {
		name = cmp.Or(o.exchange, o.key)
	}
	switch {
	case prefix == wire.QueuePrefix && slices.Contains(furtherKeys, bare):
		return "", key // a queue of CC or BCC has taken the place of one that is missing
	case prefix == wire.QueuePrefix:
		return "", name
	case prefix == wire.TopicPrefix:
		return wire.TopicsExchange, bare
	case name == wire.DefaultExchange:
		return "", key
	case len(key) > protocol.MaxShort: // a Go program's key, which was routed in its shorter, clean form
		key, _ = wire.CleanKey(routingKey)
	}
	return name, key
}

// AppendProperties appends the flags and the list of the content header that an AMQP
// consumer gets for m. With counted, a redelivery has x-delivery-count. The body may be
// m's own, and must not be written to. An error says that AMQP cannot carry the message.
func AppendProperties(dst []byte, m *codec.Message, counted bool) (properties, body []byte, _ error) {
	var o origin
	fromAMQP := o.read(m)
	body, err := o.bodyOf(m)
	if err != nil {
		return nil, nil, err
	}
	deaths, counted := wire.DeathsOf(m), counted && m.DeliveryCount > 1
	var c content
	if fromAMQP {
		changes := o.changesIn(m, len(deaths) > 0)
		if changes.none() && len(deaths) == 0 && !counted {
			return o.Append(dst), body, nil
		}
		c = o.with(m, changes)
	} else {
		c = contentOf(m)
	}
	if len(deaths) > 0 {
		c.set(o.deathHeaders(deaths)...)
	}
	if counted {
		c.set(protocol.Field{Name: deliveryCount, Value: protocol.Int(int64(m.DeliveryCount - 1))})
	}
	if err := c.check(); err != nil {
		return nil, nil, err
	}
	if len(c.headers) > 0 {
		c.Flags, c.Headers = c.Flags|protocol.HasHeaders, protocol.TableValue(c.headers)
	}
	return c.Append(dst), body, nil
}

// bodyOf returns m's body. If the body has not changed, those are exactly the bytes that were
// published.
func (o *origin) bodyOf(m *codec.Message) ([]byte, error) {
	if m.Kind() == codec.KindText {
		text, err := m.Text()
		return bytesOf(text), err
	}
	data, err := mapping.DataOf(m)
	if err != nil || o.body == "" || o.kind != m.Kind() {
		return data, err
	}
	var was codec.Message
	published := mapping.Body{Data: bytesOf(o.body), Kind: o.kind.String()}
	if published.Fill(&was) == nil {
		if before, err := mapping.DataOf(&was); err == nil && bytes.Equal(before, data) {
			return published.Data, nil
		}
	}
	return data, nil
}

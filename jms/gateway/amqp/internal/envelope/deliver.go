package envelope

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// topicExchange is where a message for a topic seems to have been published.
	topicExchange = "amq.topic"

	deliveryCount = "x-delivery-count"
)

// Route returns the exchange and the routing key that an AMQP consumer sees for m.
func Route(m *codec.Message) (exchange, key string) {
	return route(m, m.Destination, m.RoutingKey)
}

// route is Route for a place that m has been sent to.
func route(m *codec.Message, destination, routingKey string) (exchange, key string) {
	prefix, _ := wire.Split(destination)
	name, key := Name(destination), fromKey(routingKey)
	if strings.HasPrefix(name, hashed) {
		if o := new(origin); o.read(m) && o.destination() == destination {
			name = cmp.Or(o.exchange, o.key)
		}
	}
	switch {
	case prefix == wire.QueuePrefix:
		return "", name
	case prefix == wire.TopicPrefix:
		return topicExchange, strings.TrimPrefix(destination, prefix)
	case name == wire.DefaultExchange:
		return "", key
	case len(key) > protocol.MaxShort: // a Go program's, which is shorter as it was routed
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
		c.set(o.deathHeaders(m, deaths)...)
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

// bodyOf returns m's body, in the words of its publisher if it has not changed.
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

// content is a content header that is being put together. Its Headers are not set yet.
type content struct {
	protocol.Properties
	headers protocol.Table
}

// contentOf returns what the bridge would publish for m, but with the listener's names.
func contentOf(m *codec.Message) (c content) {
	var body mapping.Body
	body.Type, body.Kind = mapping.Labels(m)
	_, key := Route(m)
	var few [fewHeaders]mapping.Typed
	b, headers := mapping.ToAMQP(few[:0], m, &body, Key(key))
	c.headers = make(protocol.Table, 0, len(headers))
	for _, h := range headers {
		if h.Name != wire.DeathsProperty {
			c.headers = append(c.headers, protocol.Field{Name: fromKey(h.Name), Value: fieldValue(h.Value)})
		}
	}
	c.Flags, c.DeliveryMode, c.Priority = protocol.HasDeliveryMode, b.DeliveryMode, b.Priority
	if b.Priority > 0 {
		c.Flags |= protocol.HasPriority
	}
	if !b.Timestamp.IsZero() {
		c.Flags, c.Timestamp = c.Flags|protocol.HasTimestamp, uint64(b.Timestamp.Unix())
	}
	c.ContentType, c.ContentEncoding, c.AppID = fromKey(b.ContentType), fromKey(b.ContentEncoding), fromKey(b.AppID)
	c.MessageID, c.CorrelationID, c.Type = fromKey(b.MessageID), fromKey(b.CorrelationID), fromKey(b.Type)
	c.ReplyTo, c.Expiration = replyName(m.ReplyTo), mapping.TimeToLive(m)
	for _, t := range c.texts() {
		if *t.value != "" {
			c.Flags |= t.flag
		}
	}
	return c
}

// replyName returns the key that reaches a queue through the default exchange, and any
// other ReplyTo as it is.
func replyName(replyTo string) string {
	if replyTo == "" {
		return ""
	}
	if clean, err := wire.Clean(replyTo); err == nil && strings.HasPrefix(clean, wire.QueuePrefix) {
		return Name(clean)
	}
	return strings.TrimPrefix(replyTo, wire.QueuePrefix)
}

// A text is a property that is a short string.
type text struct {
	name  string
	flag  protocol.Flags
	value *string
}

func (c *content) texts() [9]text {
	return [...]text{
		{mapping.ContentType, protocol.HasContentType, &c.ContentType}, {mapping.ContentEncoding, protocol.HasContentEncoding, &c.ContentEncoding},
		{"correlation id", protocol.HasCorrelationID, &c.CorrelationID}, {"reply-to", protocol.HasReplyTo, &c.ReplyTo},
		{"expiration", protocol.HasExpiration, &c.Expiration}, {"id", protocol.HasMessageID, &c.MessageID}, {"type", protocol.HasType, &c.Type},
		{mapping.UserID, protocol.HasUserID, &c.UserID}, {mapping.AppID, protocol.HasAppID, &c.AppID},
	}
}

// set adds a few headers, in place of any with their names.
func (c *content) set(fields ...protocol.Field) {
	c.headers = append(slices.DeleteFunc(c.headers, func(f protocol.Field) bool {
		_, replaced := protocol.Table(fields).Get(f.Name)
		return replaced
	}), fields...)
}

func (c *content) check() error {
	for _, t := range c.texts() {
		if len(*t.value) > protocol.MaxShort {
			return fmt.Errorf("its %s has %d bytes, and AMQP's limit is %d", t.name, len(*t.value), protocol.MaxShort)
		}
	}
	for _, f := range c.headers {
		if len(f.Name) > protocol.MaxShort {
			return fmt.Errorf("the name of the property %.40q is over AMQP's limit of %d bytes", f.Name, protocol.MaxShort)
		}
	}
	return nil
}

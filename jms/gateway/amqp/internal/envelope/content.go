package envelope

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
	"github.com/skeinmq/skein/jms/internal/wire"
)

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

// set adds a few headers, which replace any headers with the same names.
func (c *content) set(fields ...protocol.Field) {
	c.headers = append(slices.DeleteFunc(c.headers, func(f protocol.Field) bool {
		_, replaced := protocol.Table(fields).Get(f.Name)
		return replaced
	}), fields...)
}

func (c *content) check() error {
	for _, t := range c.texts() {
		if len(*t.value) > protocol.MaxShort { // the copy keeps c off the heap
			return fmt.Errorf("its %s has %d bytes, and AMQP's limit is %d", strings.Clone(t.name), len(*t.value), protocol.MaxShort)
		}
	}
	for _, f := range c.headers {
		if len(f.Name) > protocol.MaxShort {
			return fmt.Errorf("the name of the property %.40q is over AMQP's limit of %d bytes", f.Name, protocol.MaxShort)
		}
	}
	return nil
}

package envelope

import (
	"slices"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// changes lists the parts of an origin that a consumer must not get as they were published,
// because the envelope has changed since. They are found by mapping the origin again. A
// checksum would not do: a publisher could choose its message so that a change went unseen.
type changes struct {
	flags protocol.Flags
	// names has the names of the changed properties, and of the mapping's own headers that
	// have changed.
	names  []string
	hasBCC bool
}

func (c *changes) none() bool { return c.flags == 0 && len(c.names) == 0 && !c.hasBCC }

func (c *changes) note(changed bool, flag protocol.Flags, name string) {
	if changed {
		c.flags |= flag
		if name != "" {
			c.names = append(c.names, name)
		}
	}
}

// changesIn compares m with the envelope that o was mapped to. If dead is set, m has a history
// of deaths. That history then reports what a home has changed in m, so those fields are not
// compared.
func (o *origin) changesIn(m *codec.Message, dead bool) (c changes) {
	var was codec.Message
	var few [fewHeaders]mapping.Typed
	c.names = differing(o.mapTo(&was, few[:]), m)
	for _, name := range c.names {
		switch name {
		case mapping.ContentType:
			c.flags |= protocol.HasContentType
		case mapping.ContentEncoding:
			c.flags |= protocol.HasContentEncoding
		case mapping.AppID:
			c.flags |= protocol.HasAppID
		case mapping.UserID:
			c.flags |= protocol.HasUserID
		}
	}
	c.note(m.Kind() != o.kind || c.flags&protocol.HasContentType != 0, protocol.HasContentType, mapping.Kind)
	c.note(m.ID != was.ID, protocol.HasMessageID, "")
	c.note(m.CorrelationID != was.CorrelationID, protocol.HasCorrelationID, "")
	c.note(m.Type != was.Type, protocol.HasType, "")
	c.note(m.ReplyTo != was.ReplyTo, protocol.HasReplyTo, "")
	c.note(m.Persistent != was.Persistent, protocol.HasDeliveryMode, "")
	c.note(m.Priority() != was.Priority(), protocol.HasPriority, "")
	c.note(wire.At(m.Expiration) != wire.At(was.Expiration), protocol.HasExpiration, "")
	c.note(wire.At(m.Timestamp) != wire.At(was.Timestamp), protocol.HasTimestamp, mapping.TimestampMillis)
	c.note(m.Error != was.Error, 0, mapping.Error)
	c.note(!dead && m.DeadReason != was.DeadReason, 0, mapping.DeadReason)
	c.note(!dead && m.DeadOrigin != was.DeadOrigin, 0, mapping.DeadOrigin)
	c.note(!dead && m.RoutingKey != was.RoutingKey, 0, mapping.RoutingKey)

	user := m.Property(wire.UserProperty)
	c.note(o.Flags&protocol.HasUserID != 0 && user.Type() != codec.TypeMissing && user != codec.StringValue(Key(o.UserID)), protocol.HasUserID, "")
	hasUser := false
	for f := range o.Headers.Fields() {
		c.hasBCC = c.hasBCC || f.Name == bcc
		if mapping.PropertyName(f.Name) == wire.UserProperty {
			// Rewrite the header if it is repeated or has an escaped name. Otherwise one
			// header could be true while a consumer reads another, or fails to recognise the
			// escaped name.
			c.note(hasUser || f.Name != wire.UserProperty, 0, wire.UserProperty)
			hasUser = true
		}
	}
	return c
}

// differing returns the names of the properties in which m differs from was, which is sorted
// by name.
func differing(was []mapping.Typed, m *codec.Message) (names []string) {
	for name, value := range m.Properties() {
		if name == wire.AMQPProperty || name == wire.KeysProperty || name == wire.DeathsProperty {
			continue
		}
		for ; len(was) > 0 && was[0].Name < name; was = was[1:] {
			names = append(names, was[0].Name)
		}
		isNew := len(was) == 0 || was[0].Name != name
		if isNew || was[0].Value != value {
			names = append(names, name)
		}
		if !isNew {
			was = was[1:]
		}
	}
	for _, p := range was {
		names = append(names, p.Name)
	}
	return names
}

// with returns the content that was published, except that the changed parts are mapped from
// m.
func (o *origin) with(m *codec.Message, changed changes) content {
	slices.Sort(changed.names)
	isChanged := func(f protocol.Field) bool {
		_, found := slices.BinarySearch(changed.names, mapping.PropertyName(Key(f.Name)))
		return found
	}
	c, now := content{Properties: o.Properties}, contentOf(m)
	c.Headers = protocol.Value{}
	for f := range o.Headers.Fields() {
		if f.Name != bcc && !isChanged(f) {
			c.headers = append(c.headers, f)
		}
	}
	for _, f := range now.headers {
		if isChanged(f) {
			c.headers = append(c.headers, f)
		}
	}
	c.Flags = c.Flags&^changed.flags | (now.Flags|protocol.HasPriority)&changed.flags
	texts := now.texts()
	for i, t := range c.texts() {
		if changed.flags&t.flag != 0 {
			*t.value = *texts[i].value
		}
	}
	if changed.flags&protocol.HasDeliveryMode != 0 {
		c.DeliveryMode = now.DeliveryMode
	}
	if changed.flags&protocol.HasPriority != 0 {
		c.Priority = now.Priority
	}
	if changed.flags&protocol.HasTimestamp != 0 {
		c.Timestamp = now.Timestamp
	}
	return c
}

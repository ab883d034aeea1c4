package selector

import (
	"time"

	"github.com/skeinmq/skein/codec"
)

// resolve returns the header that has this name, or else the property.
func resolve(name string) expr {
	if h, ok := headers[name]; ok {
		return h
	}
	return property(name)
}

type header func(*codec.Message) value

func (h header) eval(m *codec.Message) value { return h(m) }

var headers = map[string]header{
	"JMSMessageID":        func(m *codec.Message) value { return optional(m.ID) },
	"JMSCorrelationID":    func(m *codec.Message) value { return optional(m.CorrelationID) },
	"JMSType":             func(m *codec.Message) value { return optional(m.Type) },
	"JMSDestination":      func(m *codec.Message) value { return optional(m.Destination) },
	"JMSReplyTo":          func(m *codec.Message) value { return optional(m.ReplyTo) },
	"JMS_SkeinDeadOrigin": func(m *codec.Message) value { return optional(m.DeadOrigin) },
	"JMS_SkeinDeadReason": func(m *codec.Message) value { return optional(m.DeadReason) },
	"JMSTimestamp":        func(m *codec.Message) value { return milliseconds(m.Timestamp) },
	"JMSExpiration":       func(m *codec.Message) value { return milliseconds(m.Expiration) },
	"JMSDeliveryTime":     func(m *codec.Message) value { return milliseconds(m.DeliveryTime) },
	"JMSPriority":         func(m *codec.Message) value { return long(int64(m.Priority())) },
	"JMSXDeliveryCount":   func(m *codec.Message) value { return long(int64(m.DeliveryCount)) },
	"JMSRedelivered":      func(m *codec.Message) value { return boolean(m.Redelivered) },
	"JMSDeliveryMode": func(m *codec.Message) value {
		if m.Persistent {
			return str("PERSISTENT")
		}
		return str("NON_PERSISTENT")
	},
}

func optional(s string) value {
	if s == "" {
		return null
	}
	return str(s)
}

// milliseconds gives 0 for no time, as JMS does.
func milliseconds(t time.Time) value {
	if t.IsZero() {
		return long(0)
	}
	return long(t.UnixMilli())
}

type property string

// A selector converts nothing: each getter reads its own type, and cannot fail.
func (p property) eval(m *codec.Message) value {
	switch v := m.Property(string(p)); v.Type() {
	case codec.TypeBool:
		b, _ := v.AsBool()
		return boolean(b)
	case codec.TypeInt:
		n, _ := v.AsInt()
		return long(n)
	case codec.TypeFloat:
		f, _ := v.AsFloat()
		return approximate(kindDouble, f)
	case codec.TypeString:
		s, _ := v.AsString()
		return str(s)
	case codec.TypeBytes:
		return value{kind: kindBytes}
	}
	return null
}

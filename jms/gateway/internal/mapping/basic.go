package mapping

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/skeinmq/skein/codec"
)

// This file maps AMQP's properties and headers, for both the bridge and the listener. Each of
// those two maps reply-to and expiration itself, and reads and writes tables in its own way.

// The Skein properties that carry the AMQP properties of the same names.
const (
	ContentEncoding = "content-encoding"
	AppID           = "app-id"
	UserID          = "user-id"
)

const (
	// RoutingKey is the header that carries a message's routing key, if the key that AMQP
	// routes by is different.
	RoutingKey = own + "routing_key"

	transient, persistent = 1, 2 // the delivery modes
)

// Basic has properties of AMQP's class basic.
type Basic struct {
	ContentType, ContentEncoding, AppID, UserID string
	MessageID, CorrelationID, Type              string
	DeliveryMode, Priority                      uint8
	Timestamp                                   time.Time
}

// Typed is an AMQP header, or a property. The Value of a void is zero.
type Typed struct {
	Name  string
	Value codec.Value
	// Converted says that the header was neither a long string nor a long integer, which
	// are the types that the mapping's own headers have.
	Converted bool

	rank int8 // of headers that stand for one property, the highest counts
}

// ToAMQP maps m, which is to be sent with the given routing key. It appends m's AMQP headers
// to headers.
func ToAMQP(headers []Typed, m *codec.Message, body *Body, key string) (Basic, []Typed) {
	b := Basic{
		ContentType: body.Type, MessageID: m.ID, CorrelationID: m.CorrelationID, Type: m.Type,
		DeliveryMode: transient, Priority: uint8(m.Priority()), Timestamp: m.Timestamp,
	}
	if m.Persistent {
		b.DeliveryMode = persistent
	}
	if !m.Timestamp.IsZero() {
		headers = append(headers, Typed{Name: TimestampMillis, Value: codec.IntValue(m.Timestamp.UnixMilli())})
	}
	for _, h := range [...]Header{{Error, m.Error}, {DeadReason, m.DeadReason}, {DeadOrigin, m.DeadOrigin}, {Kind, body.Kind}, {RoutingKey, m.RoutingKey}} {
		if h.Value != "" && h != (Header{RoutingKey, key}) {
			headers = append(headers, Typed{Name: h.Name, Value: codec.StringValue(h.Value)})
		}
	}
	for name, value := range m.Properties() {
		isText := value.Type() != codec.TypeBytes
		switch {
		case isHidden(name), isText && name == ContentType:
		case isText && name == ContentEncoding:
			b.ContentEncoding, _ = value.AsString()
		case isText && name == AppID:
			b.AppID, _ = value.AsString()
		default: // a user-id too, since a broker takes only its client's own
			reserved := name == "CC" || name == "BCC" || name == TimestampMillis
			headers = append(headers, Typed{Name: HeaderName(name, reserved), Value: value})
		}
	}
	return b, headers
}

// FromAMQP sets the headers of m, whose body is of the given kind. It returns the properties
// that m should have, in order of name, and uses the memory of headers for them.
//
// A property gets the value that most AMQP clients would read under its name. Of several
// headers with that name the last counts, and a header with the escaped name counts only if
// there is no other.
func FromAMQP(m *codec.Message, kind codec.Kind, b *Basic, headers []Typed) (properties []Typed) {
	m.ID, m.CorrelationID, m.Type, m.Timestamp = b.MessageID, b.CorrelationID, b.Type, b.Timestamp
	m.Persistent = b.DeliveryMode == persistent
	m.SetPriority(min(int(b.Priority), 9))
	properties = headers[:0]
	for _, h := range headers {
		if h.Name != Kind && (h.Converted || !setOwn(m, h)) {
			p := Typed{Name: PropertyName(h.Name), Value: PropertyValue(h.Value)}
			if p.Name != h.Name {
				p.rank = -1
			}
			properties = append(properties, p)
		}
	}
	for _, h := range [...]Header{{AppID, b.AppID}, {ContentEncoding, b.ContentEncoding}, {UserID, b.UserID}} {
		if h.Value != "" {
			properties = append(properties, Typed{Name: h.Name, Value: codec.StringValue(h.Value)})
		}
	}
	// In any other order, adding properties takes quadratic time.
	slices.SortStableFunc(properties, func(a, b Typed) int { return cmp.Or(strings.Compare(a.Name, b.Name), int(a.rank-b.rank)) })
	kept := properties[:0]
	for i, p := range properties {
		isLast := i+1 == len(properties) || properties[i+1].Name != p.Name
		if isLast && p.Value.Type() != codec.TypeMissing {
			kept = append(kept, p)
		}
	}
	i, isHeader := slices.BinarySearchFunc(kept, ContentType, func(p Typed, name string) int { return strings.Compare(p.Name, name) })
	if !isHeader && isInformative(b.ContentType, kind) {
		kept = slices.Insert(kept, i, Typed{Name: ContentType, Value: codec.StringValue(b.ContentType)})
	}
	return kept
}

// setOwn sets the header of m that h stands for, and reports whether there is one.
func setOwn(m *codec.Message, h Typed) bool {
	if h.Value.Type() == codec.TypeInt && h.Name == TimestampMillis {
		millis, _ := h.Value.AsInt() // it is of that type
		m.Timestamp = time.UnixMilli(millis)
		return true
	}
	if h.Value.Type() != codec.TypeString {
		return false
	}
	switch text, _ := h.Value.AsString(); h.Name {
	case Error:
		m.Error = text
	case DeadReason:
		m.DeadReason = text
	case DeadOrigin:
		m.DeadOrigin = text
	case RoutingKey:
		m.RoutingKey = text
	default:
		return false
	}
	return true
}

// PropertyValue returns a header's value as a property's: text that is not UTF-8 is bytes.
func PropertyValue(v codec.Value) codec.Value {
	if v.Type() == codec.TypeString {
		if text, _ := v.AsString(); !utf8.ValidString(text) {
			return codec.BytesValue([]byte(text))
		}
	}
	return v
}

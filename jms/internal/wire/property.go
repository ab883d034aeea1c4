package wire

import "github.com/skeinmq/skein/codec"

// The properties that JMS gives a meaning.
const (
	GroupProperty = "JMSXGroupID"
	UserProperty  = "JMSXUserID"
)

// GroupOf returns the name of m's message group, or "" if it has none.
func GroupOf(m *codec.Message) string {
	switch v := m.Property(GroupProperty); v.Type() {
	case codec.TypeMissing:
		return ""
	case codec.TypeBytes:
		name, _ := v.AsBytes() // it is of that type
		return string(name)
	default:
		name, _ := v.AsString() // a property of any other type converts
		return name
	}
}

// HasUser reports whether SetUser would leave m as it is.
func HasUser(m *codec.Message, user string) bool {
	if user == "" {
		return m.Property(UserProperty).Type() == codec.TypeMissing
	}
	return m.Property(UserProperty) == codec.StringValue(user)
}

// SetUser records in m which user sent it. An empty user removes the property, to say that the
// sender is unknown.
func SetUser(m *codec.Message, user string) {
	if user == "" {
		m.DeleteProperty(UserProperty)
	} else {
		m.SetProperty(UserProperty, codec.StringValue(user))
	}
}

// BodySize returns the bytes of m's body. A body of the kind map, stream or object counts with
// its encoded size.
func BodySize(m *codec.Message) int {
	switch m.Kind() {
	case codec.KindText:
		text, _ := m.Text() // it is of that kind
		return len(text)
	case codec.KindBytes:
		data, _ := m.Bytes() // likewise
		return len(data)
	default:
		var bare codec.Message
		without, _ := codec.Marshal(&bare) // an empty message is valid
		bare.SetBody(m)
		with, _ := codec.Marshal(&bare) // and so is a body that has been decoded
		return max(0, len(with)-len(without))
	}
}

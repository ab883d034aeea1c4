// Package mapping turns envelopes into the headers and bodies of other protocols,
// and back. docs/bridges.md has its table.
//
// Of Skein it imports codec, jms, wire and envelopejson.
package mapping

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// The names of the headers that carry what a protocol has no place for start with own.
const (
	own = "skein_"

	// Via is the property in which bridges leave their stamps.
	Via = own + "via"
	// ID is the header for a message's id, for a broker that would replace the id.
	ID = own + "id"
	// Kind is the header for a body's kind, if the content type does not imply the kind.
	Kind = own + "kind"

	escaped = own + "property_"
)

// The headers for a message's fields of these names.
const (
	Error      = own + "error"
	DeadReason = own + "dead_reason"
	DeadOrigin = own + "dead_origin"
)

// A Header is a name and a value, in text.
type Header struct{ Name, Value string }

// Find returns the value of the first header with a name.
func Find(headers []Header, name string) (value string, found bool) {
	if i := slices.IndexFunc(headers, func(h Header) bool { return h.Name == name }); i >= 0 {
		return headers[i].Value, true
	}
	return "", false
}

// HeaderName returns the name under which a property travels. The name is escaped if a
// protocol, or this package, would otherwise give it a meaning.
func HeaderName(property string, reserved bool) string {
	if reserved || property == "" || strings.HasPrefix(property, own) && property != Via && property != wire.DeathsProperty || mimicsUserID(property) {
		return escaped + property
	}
	return property
}

// mimicsUserID reports whether a client that trims the names of headers, as stompjs
// does, would take another property for the one that says who sent a message.
func mimicsUserID(property string) bool {
	blank := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }
	return property != jms.UserID && strings.TrimFunc(property, blank) == jms.UserID
}

// PropertyName is the inverse of HeaderName, except that it never returns a name that
// EscapeReserved would change.
func PropertyName(header string) string { return EscapeReserved(strings.TrimPrefix(header, escaped)) }

// EscapeReserved returns the name under which to keep a property that a peer has set. It
// escapes the names that only a node may set, because those properties decide where a message
// goes and what AMQP shows of it.
func EscapeReserved(property string) string {
	if isHidden(property) || property == wire.DeathsProperty {
		return escaped + property
	}
	return property
}

// isHidden reports whether a property is never a header.
func isHidden(property string) bool {
	return property == wire.AMQPProperty || property == wire.KeysProperty
}

// KeepPersistence returns the option that sends m as persistent only if m says that it is.
func KeepPersistence(m *codec.Message) jms.SendOption {
	if m.Persistent {
		return jms.SendOption{}
	}
	return jms.NonPersistent()
}

// DeadLetter gives up on a message that cannot be mapped. A message that is already a dead
// letter would come straight back, so it is rejected instead, which delays it and keeps its
// reason.
func DeadLetter(ctx context.Context, d *jms.Delivery, reason string) error {
	if d.DeadReason != "" {
		return d.Reject(ctx)
	}
	return d.DeadLetter(ctx, reason)
}

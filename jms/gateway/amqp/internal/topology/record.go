package topology

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A record has the facts that a later declaration is compared with, and that a definition does
// not show: the arguments as they were given, and the durability that was asked for, which a
// replica set exceeds. It is kept in the definition's Arguments, so its form is part of the
// store's format:
//
//	durable x-max-length=long:5 x-dead-letter-exchange=longstr:my+letters
//
// The first word is "durable" or "transient". Each other word is an argument, with RabbitMQ's
// name for its type, and its value escaped as in a URL's query. A resource that no AMQP client
// declared has the empty record.
type record string

// newRecord returns a record of the durability, and of the arguments that are listed in names.
func newRecord(durable bool, arguments protocol.Table, names []string) record {
	words := []string{storageOf(durable)}
	for _, name := range names {
		if v := valueIn(arguments, name); v.given() && (name != queueType || v.text != classic) {
			words = append(words, name+"="+v.kind+":"+url.QueryEscape(v.text))
		}
	}
	return record(strings.Join(words, " "))
}

// durable reports whether a resource counts as durable. Without a record, its storage decides.
func (r record) durable(storage string) bool {
	if r != "" {
		storage, _, _ = strings.Cut(string(r), " ")
	}
	return storage == wire.Durable
}

func (r record) value(name string) value {
	_, rest, _ := strings.Cut(string(r), " "+name+"=")
	word, _, _ := strings.Cut(rest, " ")
	kind, escaped, _ := strings.Cut(word, ":")
	text, _ := url.QueryUnescape(escaped) // newRecord escaped it
	return value{kind, text}
}

// IsQuorum reports whether a client declared a queue as of the type quorum.
func IsQuorum(def *wire.Queue) bool {
	return strings.Contains(def.Arguments, " "+queueType+"="+stringKind+":"+quorum)
}

// A value is the value of an argument or a flag, as text. The zero value stands for an absent
// argument.
type value struct{ kind, text string }

// RabbitMQ's names for the types of values.
const (
	stringKind = "longstr"
	boolKind   = "bool"
)

var integerKinds = []string{"byte", "short", "signedint", "long", "unsignedbyte", "unsignedshort", "unsignedint"}

func valueIn(arguments protocol.Table, name string) value {
	v, ok := arguments.Get(name)
	if !ok {
		return value{}
	}
	if text, ok := v.AsString(); ok {
		return value{v.TypeName(), text}
	}
	if n, ok := v.AsInt(); ok {
		return value{v.TypeName(), strconv.FormatInt(n, 10)}
	}
	if b, ok := v.AsBool(); ok {
		return boolValue(b)
	}
	return value{v.TypeName(), v.String()}
}

func stringValue(s string) value { return value{stringKind, s} }
func boolValue(b bool) value     { return value{boolKind, strconv.FormatBool(b)} }
func intValue(n int64) value     { return value{"long", strconv.FormatInt(n, 10)} }

func (v value) given() bool { return v.kind != "" }

func (v value) integer() (n int64, ok bool) {
	if !slices.Contains(integerKinds, v.kind) {
		return 0, false
	}
	n, err := strconv.ParseInt(v.text, 10, 64)
	return n, err == nil
}

// equals ignores the widths of integers, which each client library chooses in its own way.
func (v value) equals(w value) bool {
	return v == w || v.text == w.text && slices.Contains(integerKinds, v.kind) && slices.Contains(integerKinds, w.kind)
}

// A comparison finds the first way in which a declaration differs from what exists.
type comparison struct {
	label   string
	refusal error
}

func (c *comparison) compare(name string, received, current value) {
	if c.refusal != nil || received.equals(current) {
		return
	}
	describe := func(v value) string {
		switch {
		case !v.given(), v.kind == "void" && current.given():
			return "none"
		case received.given() && current.given():
			return "'" + v.text + "'"
		}
		return "the value '" + v.text + "' of type '" + v.kind + "'"
	}
	c.refusal = protocol.PreconditionFailed.Errorf("inequivalent arg '%s' for %s: received %s but current is %s",
		name, c.label, describe(received), describe(current))
}

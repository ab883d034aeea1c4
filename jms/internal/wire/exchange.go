package wire

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/wellknown"
)

// The kinds of exchange.
const (
	Direct  = "direct"
	Fanout  = "fanout"
	Topic   = "topic"
	Headers = "headers"
)

// DefaultExchange is AMQP's default exchange, as a Queue's DeadLetterExchange names it. It
// sends a message to the queue that the routing key names.
const DefaultExchange = wellknown.DefaultExchange

// TopicsExchange is the exchange that an AMQP consumer sees for a message that was sent to a
// topic.
const TopicsExchange = wellknown.TopicExchange

// MaxExactKey bounds the bytes of a routing key that is not cleaned. An AMQP key has up to
// MaxName bytes, and each byte that is not UTF-8 becomes a rune of four bytes.
const MaxExactKey = 4 * MaxName

// The limits of a binding's conditions.
const (
	maxConditions = 64
	maxValue      = 1 << 10
)

// An Exchange is the definition of an exchange. jms.ExchangeConfig explains the fields.
type Exchange struct {
	Name       string `msgpack:"name"`
	Kind       string `msgpack:"kind"`
	Storage    string `msgpack:"storage,omitempty"`
	AutoDelete bool   `msgpack:"auto_delete,omitempty"`
	Alternate  string `msgpack:"alternate,omitempty"`
	Internal   bool   `msgpack:"internal,omitempty"`
	// Arguments has the same use as Queue.Arguments.
	Arguments string `msgpack:"arguments,omitempty"`
}

// A Binding is the definition of a binding. jms.Binding explains the fields.
type Binding struct {
	Queue    string      `msgpack:"queue"`
	Exchange string      `msgpack:"exchange,omitempty"`
	Topic    string      `msgpack:"topic,omitempty"`
	Key      string      `msgpack:"key,omitempty"`
	Match    []Condition `msgpack:"match,omitempty"`
	Any      bool        `msgpack:"any,omitempty"`

	ToExchange string `msgpack:"to_exchange,omitempty"`
	ExactKey   bool   `msgpack:"exact_key,omitempty"`
}

// A Condition requires a property to be present. If Type or Value is set, the property must
// also have that type or that value.
type Condition struct {
	Property string `msgpack:"property"`
	Type     string `msgpack:"type,omitempty"`
	Value    any    `msgpack:"value"`
}

// Want returns the value and the type that c requires. Each is zero if c does not set it, or
// sets it to something that no property can have.
func (c *Condition) Want() (value codec.Value, typ codec.Type) {
	for t := codec.TypeBool; t <= codec.TypeBytes; t++ {
		if t.String() == c.Type {
			typ = t
		}
	}
	switch v := c.Value.(type) {
	case bool:
		value = codec.BoolValue(v)
	case int64:
		value = codec.IntValue(v)
	case float64:
		value = codec.FloatValue(v)
	case string:
		value = codec.StringValue(v)
	case []byte:
		value = codec.BytesValue(v)
	}
	return value, typ
}

// Source returns the destination that b takes messages from.
func (b *Binding) Source() string {
	if b.Topic != "" {
		return TopicPrefix + b.Topic
	}
	return ExchangePrefix + b.Exchange
}

// Target returns the destination that b passes messages to.
func (b *Binding) Target() string {
	if b.ToExchange != "" {
		return ExchangePrefix + b.ToExchange
	}
	return QueuePrefix + b.Queue
}

// ID returns a text that two clean bindings share only if they are the same.
// It is part of the store's format.
func (b *Binding) ID() string {
	target := b.Queue
	if b.ToExchange != "" {
		target = b.Target() // no queue's name starts with a kind
	}
	id := fmt.Appendf(nil, "%s\x00%s\x00%s\x00%t", b.Source(), target, b.Key, b.Any)
	for _, c := range b.Match {
		value := ""
		if c.Value != nil {
			value = fmt.Sprintf("%T %v", c.Value, c.Value)
		}
		id = fmt.Appendf(id, "\x00%x %s %x", c.Property, c.Type, value)
	}
	return string(id)
}

// Label names b in an error.
func (b *Binding) Label() string {
	return fmt.Sprintf("the binding of %.90s to %.80s", b.Target(), b.Source())
}

// CleanKey is CleanName for a routing key, which may be empty.
func CleanKey(key string) (string, error) {
	if strings.TrimSpace(key) == "" {
		return "", nil
	}
	clean, err := CleanName(key)
	if err != nil {
		return key, fmt.Errorf("routing key: %w", err)
	}
	return clean, nil
}

// checkExactKey checks a routing key that is used exactly as it is, without cleaning.
func checkExactKey(key string) error {
	switch {
	case len(key) > MaxExactKey:
		return fmt.Errorf("routing key: it has %d bytes, and the limit is %d", len(key), MaxExactKey)
	case !utf8.ValidString(key):
		return errors.New("routing key: it is not UTF-8")
	}
	return nil
}

func (e *Exchange) clean() (err error) {
	if e.Name, err = CleanOwn(e.Name); err != nil {
		return err
	}
	if e.Alternate != "" {
		if e.Alternate, err = CleanOwn(e.Alternate); err != nil {
			return fmt.Errorf("its alternate: %w", err)
		}
	}
	e.Kind = cmp.Or(e.Kind, Direct)
	switch {
	case !slices.Contains([]string{Direct, Fanout, Topic, Headers}, e.Kind):
		return fmt.Errorf("kind %.40q: write %s, %s, %s or %s", e.Kind, Direct, Fanout, Topic, Headers)
	case e.Alternate == e.Name:
		return errors.New("it cannot be its own alternate")
	}
	return checkStorage(e.Storage)
}

func (b *Binding) clean() (err error) {
	if err := b.cleanTarget(); err != nil {
		return err
	}
	switch {
	case (b.Exchange == "") == (b.Topic == ""):
		return errors.New("give it either an exchange or a topic")
	case b.Topic != "" && (b.Key != "" || b.Any || len(b.Match) > 0):
		return errors.New("a binding to a topic has no key or conditions")
	case len(b.Match) > maxConditions:
		return fmt.Errorf("it has %d conditions, and the limit is %d", len(b.Match), maxConditions)
	case b.Any && len(b.Match) == 0:
		return errors.New("it matches any of no conditions, and so nothing")
	case b.Topic != "":
		b.ExactKey = false
		b.Topic, err = CleanOwn(b.Topic)
		return err
	}
	if b.Exchange, err = CleanOwn(b.Exchange); err != nil {
		return fmt.Errorf("its exchange: %w", err)
	}
	slices.SortStableFunc(b.Match, func(a, b Condition) int { return cmp.Compare(a.Property, b.Property) })
	for _, c := range b.Match {
		if err := c.check(); err != nil {
			return fmt.Errorf("its condition on %.40q: %w", c.Property, err)
		}
	}
	clean, err := CleanKey(b.Key)
	b.ExactKey = b.ExactKey && (err != nil || clean != b.Key) // so that a binding has one form
	if b.ExactKey {
		return checkExactKey(b.Key)
	}
	b.Key = clean
	return err
}

func (b *Binding) cleanTarget() (err error) {
	switch _, temporary := ParseTemporary(QueuePrefix + b.Queue); {
	case b.ToExchange != "" && b.Queue != "":
		return errors.New("give it either a queue or an exchange to lead to")
	case b.ToExchange != "":
		if b.ToExchange, err = CleanOwn(b.ToExchange); err != nil {
			return fmt.Errorf("the exchange that it leads to: %w", err)
		}
	case !temporary:
		if b.Queue, err = CleanOwn(b.Queue); err != nil {
			return fmt.Errorf("its queue: %w", err)
		}
	}
	return nil
}

func (c *Condition) check() error {
	value, typ := c.Want()
	text, _ := c.Value.(string)
	data, _ := c.Value.([]byte)
	switch {
	case c.Property == "" || len(c.Property) > MaxName:
		return fmt.Errorf("a property's name has 1 to %d bytes", MaxName)
	case !utf8.ValidString(c.Property) || !utf8.ValidString(text):
		return errors.New("its name or value is not UTF-8")
	case c.Value != nil && c.Type != "":
		return errors.New("give a value or a type, not both")
	case c.Value != nil && value == codec.Value{}, c.Type != "" && typ == codec.TypeMissing:
		return errors.New("a property is a bool, an int, a float, a string or bytes")
	case len(text)+len(data) > maxValue:
		return fmt.Errorf("a value has at most %d bytes", maxValue)
	}
	return nil
}

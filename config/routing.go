package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

type exchangeKind string

func (k *exchangeKind) UnmarshalText(text []byte) error {
	return keyword(k, text, texts([]jms.ExchangeKind{jms.DirectExchange, jms.FanoutExchange, jms.TopicExchange, jms.HeadersExchange})...)
}

type exchangeSection struct {
	place
	Kind       exchangeKind `toml:"kind"`
	Storage    storage      `toml:"storage"`
	AutoDelete bool         `toml:"auto_delete"`
	Alternate  name         `toml:"alternate" kind:"exchange"`
	Internal   bool         `toml:"internal"`
}

func (e *exchangeSection) config() jms.ExchangeConfig {
	return jms.ExchangeConfig{
		Kind:    cmp.Or(jms.ExchangeKind(e.Kind), jms.DirectExchange),
		Storage: jms.Storage(e.Storage), AutoDelete: e.AutoDelete, Alternate: string(e.Alternate), Internal: e.Internal,
	}
}

// A bindingSection is one of [[bindings]], which leads to a queue.
type bindingSection struct {
	Queue name `toml:"queue,required" kind:"queue"`
	bindingSource
}

// An exchangeBindingSection is one of [[exchange_bindings]], which leads to an exchange.
type exchangeBindingSection struct {
	ToExchange name `toml:"to_exchange,required" kind:"exchange"`
	bindingSource
}

// A bindingSource has the keys that both kinds of binding share: where the messages come from,
// and which of them the binding takes.
type bindingSource struct {
	place
	Exchange name               `toml:"exchange" kind:"exchange"`
	Topic    name               `toml:"topic" kind:"topic"`
	Key      exactText          `toml:"key,empty"`
	ExactKey bool               `toml:"exact_key"`
	Match    []conditionSection `toml:"match,empty"`
	Any      bool               `toml:"any"`
}

// An anyBinding is a binding of either kind. Only one of queue and toExchange is set.
type anyBinding struct {
	bindingSource
	queue, toExchange name
}

func (b bindingSection) asAny() anyBinding {
	return anyBinding{bindingSource: b.bindingSource, queue: b.Queue}
}

func (b exchangeBindingSection) asAny() anyBinding {
	return anyBinding{bindingSource: b.bindingSource, toExchange: b.ToExchange}
}

func (b *bindingSection) check() error {
	b.trimKey()
	return checkBinding(*b)
}

func (b *exchangeBindingSection) check() error {
	b.trimKey()
	return checkBinding(*b)
}

// trimKey trims the key unless exact_key is set. The decoder cannot do that, since it reads
// each key of a section by itself.
func (b *bindingSource) trimKey() {
	if !b.ExactKey {
		b.Key = exactText(strings.TrimSpace(string(b.Key)))
	}
}

func checkBinding[S interface{ asAny() anyBinding }](section S) error {
	return checkSection(section.asAny().place, section, func(s S) jms.Resources {
		return jms.Resources{Bindings: []jms.Binding{s.asAny().binding()}}
	})
}

// allBindings returns the bindings that lead to queues, and then those that lead to exchanges.
func (d *document) allBindings() (all []anyBinding) {
	for _, b := range d.Bindings {
		all = append(all, b.asAny())
	}
	for _, b := range d.ExchangeBindings {
		all = append(all, b.asAny())
	}
	return all
}

func (b anyBinding) binding() jms.Binding {
	out := jms.Binding{
		Queue: string(b.queue), ToExchange: string(b.toExchange), Exchange: string(b.Exchange), Topic: string(b.Topic),
		Key: string(b.Key), ExactKey: b.ExactKey, Any: b.Any,
	}
	for _, c := range b.Match {
		out.Match = append(out.Match, jms.Condition{Property: c.Property, Value: c.value(), Type: propertyTypes[c.Type]})
	}
	return out
}

// suits refuses a key or a condition that an exchange of this kind would ignore, since the
// binding would then take more messages than was meant.
func (b *bindingSource) suits(kind jms.ExchangeKind) error {
	switch {
	case len(b.Match) > 0 && kind != jms.HeadersExchange:
		return b.key("match").errorf("is for a headers exchange, and %q is %s", b.Exchange, kind)
	case b.Key != "" && kind != jms.DirectExchange && kind != jms.TopicExchange:
		return b.key("key").errorf("is for a direct or a topic exchange, and %q is %s", b.Exchange, kind)
	}
	return nil
}

type propertyType string

var propertyTypes = map[propertyType]codec.Type{
	"bool": codec.TypeBool, "int": codec.TypeInt, "float": codec.TypeFloat, "string": codec.TypeString, "bytes": codec.TypeBytes,
}

func (t *propertyType) UnmarshalText(text []byte) error {
	return keyword(t, text, texts(slices.Sorted(maps.Keys(propertyTypes)))...)
}

type conditionSection struct {
	place
	Property string       `toml:"property,required"`
	Value    any          `toml:"value,empty"`
	Type     propertyType `toml:"type"`
}

func (c *conditionSection) value() codec.Value {
	switch v := c.Value.(type) {
	case bool:
		return codec.BoolValue(v)
	case int64:
		return codec.IntValue(v)
	case float64:
		return codec.FloatValue(v)
	case string:
		return codec.StringValue(v)
	}
	return codec.Value{}
}

func (c *conditionSection) check() error {
	switch {
	case c.Value != nil && c.value().Type() == codec.TypeMissing:
		return c.key("value").errorf("write a string, a number, true or false")
	case c.Value != nil && c.Type != "":
		return c.key("type").errorf("give a value or a type, not both")
	}
	return nil
}

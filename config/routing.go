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

type bindingSection struct {
	place
	Queue    name               `toml:"queue,required" kind:"queue"`
	Exchange name               `toml:"exchange" kind:"exchange"`
	Topic    name               `toml:"topic" kind:"topic"`
	Key      exactText          `toml:"key,empty"`
	ExactKey bool               `toml:"exact_key"`
	Match    []conditionSection `toml:"match,empty"`
	Any      bool               `toml:"any"`

	toExchange name // in place of Queue, if it stands for an exchangeBindingSection
}

// An exchangeBindingSection is a binding that leads to an exchange.
type exchangeBindingSection struct {
	place
	ToExchange name               `toml:"to_exchange,required" kind:"exchange"`
	Exchange   name               `toml:"exchange" kind:"exchange"`
	Topic      name               `toml:"topic" kind:"topic"`
	Key        exactText          `toml:"key,empty"`
	ExactKey   bool               `toml:"exact_key"`
	Match      []conditionSection `toml:"match,empty"`
	Any        bool               `toml:"any"`
}

func (b *exchangeBindingSection) section() *bindingSection {
	return &bindingSection{
		place: b.place, toExchange: b.ToExchange, Exchange: b.Exchange, Topic: b.Topic, Key: b.Key, ExactKey: b.ExactKey, Match: b.Match, Any: b.Any,
	}
}

func (b *exchangeBindingSection) check() error {
	section := b.section()
	err := section.check()
	b.Key = section.Key
	return err
}

// allBindings returns those that lead to queues, and then those that lead to exchanges.
func (d *document) allBindings() []bindingSection {
	all := slices.Clone(d.Bindings)
	for _, b := range d.ExchangeBindings {
		all = append(all, *b.section())
	}
	return all
}

func (b *bindingSection) binding() jms.Binding {
	out := jms.Binding{
		Queue: string(b.Queue), ToExchange: string(b.toExchange), Exchange: string(b.Exchange), Topic: string(b.Topic),
		Key: string(b.Key), ExactKey: b.ExactKey, Any: b.Any,
	}
	for _, c := range b.Match {
		out.Match = append(out.Match, jms.Condition{Property: c.Property, Value: c.value(), Type: propertyTypes[c.Type]})
	}
	return out
}

// check also trims the key, which the decoder could not know to do.
func (b *bindingSection) check() error {
	if !b.ExactKey {
		b.Key = exactText(strings.TrimSpace(string(b.Key)))
	}
	return judge(b.place, *b, func(b bindingSection) jms.Resources {
		return jms.Resources{Bindings: []jms.Binding{b.binding()}}
	})
}

// suits refuses what an exchange would ignore, and so route more than was meant.
func (b *bindingSection) suits(kind jms.ExchangeKind) error {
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

package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/envelopejson"
	"github.com/skeinmq/skein/jms"
)

// A resourceList is all that a node has declared. Its settings have the keys of
// the configuration file, so that an operator learns one set of words.
type resourceList struct {
	Queues        []settings  `json:"queues"`
	Topics        []settings  `json:"topics"`
	Subscriptions []settings  `json:"subscriptions"`
	Exchanges     []settings  `json:"exchanges"`
	Bindings      bindingList `json:"bindings"`
}

func listResources(r jms.Resources) resourceList {
	l := resourceList{listSettings(r.Queues, queueSettings), listSettings(r.Topics, queueSettings), []settings{},
		listSettings(r.Exchanges, exchangeSettings), listBindings(r.Bindings)}
	for _, s := range r.Subscriptions {
		l.Subscriptions = append(l.Subscriptions, settings{
			"name", s.Name, "client_id", s.ClientID, "topic", s.Topic, "selector", s.Selector, "shared", s.Shared, "no_local", s.NoLocal,
		})
	}
	return l
}

func (l resourceList) String() string {
	t := newTable("RESOURCE", "SETTINGS")
	add := func(kind string, list []settings) {
		for _, s := range list {
			t.add(fmt.Sprintf("%s%s", kind, s[1]), s[2:])
		}
	}
	add("queue:", l.Queues)
	add("topic:", l.Topics)
	add("subscription:", l.Subscriptions)
	add("exchange:", l.Exchanges)
	if len(l.Bindings) == 0 {
		return t.String()
	}
	return t.String() + "\n" + l.Bindings.String()
}

// settings are keys that alternate with their values. A resource's begin with
// its name.
type settings envelopejson.Map

// MarshalJSON keeps the order of the keys, and writes values as in an envelope.
func (s settings) MarshalJSON() ([]byte, error) {
	return envelopejson.Append(nil, envelopejson.Map(s)), nil
}

// String leaves out what is empty or off.
func (s settings) String() string {
	var words []string
	for pair := range slices.Chunk(s, 2) {
		switch value := fmt.Sprint(pair[1]); {
		case pair[1] == "" || pair[1] == false || pair[1] == int64(0):
		case pair[1] == true:
			words = append(words, fmt.Sprint(pair[0]))
		case strings.ContainsAny(value, ` "=`):
			words = append(words, fmt.Sprintf("%s=%q", pair[0], value))
		default:
			words = append(words, fmt.Sprintf("%s=%s", pair[0], value))
		}
	}
	return strings.Join(words, " ")
}

func listSettings[C any](configs map[string]C, describe func(C) settings) []settings {
	list := []settings{}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		list = append(list, append(settings{"name", name}, describe(configs[name])...))
	}
	return list
}

func queueSettings(c jms.QueueConfig) settings {
	return settings{
		"storage", string(c.Storage), "exclusive", c.Exclusive, "auto_delete", c.AutoDelete,
		"max_messages", c.MaxMessages, "max_bytes", c.MaxBytes, "drop_when_full", c.DropWhenFull,
		"ack_timeout", orNone(c.AckTimeout, c.AckTimeout.String()), "max_deliveries", orNone(c.MaxDeliveries, int64(c.MaxDeliveries)),
		"retry_delay", orNone(c.RetryDelay, c.RetryDelay.String()), "retry_backoff", c.RetryBackoff, "max_retry_delay", c.MaxRetryDelay.String(),
		"dead_letters", c.DeadLetters, "keep_expired", c.KeepExpired,
	}
}

// orNone returns shown, unless setting is switched off by being negative.
func orNone[N int | time.Duration](setting N, shown envelopejson.Value) envelopejson.Value {
	if setting < 0 {
		return "none"
	}
	return shown
}

func exchangeSettings(c jms.ExchangeConfig) settings {
	return settings{"kind", string(c.Kind), "storage", string(c.Storage), "auto_delete", c.AutoDelete, "alternate", c.Alternate}
}

type bindingEntry struct {
	Exchange string      `json:"exchange,omitempty"`
	Topic    string      `json:"topic,omitempty"`
	Queue    string      `json:"queue"`
	Key      string      `json:"key,omitempty"`
	Match    []condition `json:"match,omitempty"`
	Any      bool        `json:"any,omitempty"`
}

type bindingList []bindingEntry

func listBindings(bindings []jms.Binding) bindingList {
	list := bindingList{}
	for _, b := range bindings {
		entry := bindingEntry{Exchange: b.Exchange, Topic: b.Topic, Queue: b.Queue, Key: b.Key, Any: b.Any}
		for _, c := range b.Match {
			entry.Match = append(entry.Match, condition(c))
		}
		list = append(list, entry)
	}
	slices.SortStableFunc(list, func(a, b bindingEntry) int {
		return cmp.Or(cmp.Compare(a.source(), b.source()), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Key, b.Key))
	})
	return list
}

func (b bindingEntry) source() jms.Destination {
	if b.Topic != "" {
		return jms.Topic(b.Topic)
	}
	return jms.Exchange(b.Exchange)
}

func (l bindingList) String() string {
	t := newTable("SOURCE", "QUEUE", "KEY", "MATCH")
	for _, b := range l {
		var conditions []string
		for _, c := range b.Match {
			conditions = append(conditions, c.String())
		}
		joint := " and "
		if b.Any {
			joint = " or "
		}
		t.add(b.source(), jms.Queue(b.Queue), b.Key, strings.Join(conditions, joint))
	}
	return t.String()
}

// A condition shows its value as JSON, in which 5, 5.0 and "5" differ as they
// do to an exchange.
type condition jms.Condition

func (c condition) value() envelopejson.Value {
	value, _ := c.Value.Any() // a property's types all convert
	return value
}

// MarshalJSON implements [json.Marshaler].
func (c condition) MarshalJSON() ([]byte, error) {
	s := settings{"property", c.Property}
	if c.Value.Type() != codec.TypeMissing {
		s = append(s, "value", c.value())
	} else if c.Type != codec.TypeMissing {
		s = append(s, "type", c.Type.String())
	}
	return s.MarshalJSON()
}

func (c condition) String() string {
	switch {
	case c.Value.Type() != codec.TypeMissing:
		return c.Property + "=" + string(envelopejson.Append(nil, c.value()))
	case c.Type != codec.TypeMissing:
		return c.Property + " is " + c.Type.String()
	}
	return c.Property + " is present"
}

package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/envelopejson"
	"github.com/skeinmq/skein/internal/settings"
	"github.com/skeinmq/skein/jms"
)

// A resourceList is all that a node has declared. Each resource's settings
// begin with its name.
type resourceList struct {
	Queues        []settings.List `json:"queues"`
	Topics        []settings.List `json:"topics"`
	Subscriptions []settings.List `json:"subscriptions"`
	Exchanges     []settings.List `json:"exchanges"`
	Bindings      bindingList     `json:"bindings"`
}

func listResources(r jms.Resources) resourceList {
	l := resourceList{listSettings(r.Queues, settings.OfQueue), listSettings(r.Topics, settings.OfQueue), []settings.List{},
		listSettings(r.Exchanges, settings.OfExchange), listBindings(r.Bindings)}
	for _, s := range r.Subscriptions {
		l.Subscriptions = append(l.Subscriptions, append(settings.List{"name", s.Name, "client_id", s.ClientID}, settings.OfSubscription(s)...))
	}
	return l
}

func (l resourceList) String() string {
	t := newTable("RESOURCE", "SETTINGS")
	add := func(kind string, list []settings.List) {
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

// A subscriptionList is a node's durable subscriptions.
type subscriptionList []settings.List

func (l subscriptionList) String() string { return resourceList{Subscriptions: l}.String() }

func listSettings[C any](configs map[string]C, describe func(C) settings.List) []settings.List {
	list := []settings.List{}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		list = append(list, append(settings.List{"name", name}, describe(configs[name])...))
	}
	return list
}

type bindingEntry struct {
	Exchange   string      `json:"exchange,omitempty"`
	Topic      string      `json:"topic,omitempty"`
	Queue      string      `json:"queue"`
	ToExchange string      `json:"to_exchange,omitempty"`
	Key        string      `json:"key,omitempty"`
	ExactKey   bool        `json:"exact_key,omitempty"`
	Match      []condition `json:"match,omitempty"`
	Any        bool        `json:"any,omitempty"`
}

type bindingList []bindingEntry

func listBindings(bindings []jms.Binding) bindingList {
	list := bindingList{}
	for _, b := range bindings {
		entry := bindingEntry{Exchange: b.Exchange, Topic: b.Topic, Queue: b.Queue, ToExchange: b.ToExchange, Key: b.Key, ExactKey: b.ExactKey, Any: b.Any}
		for _, c := range b.Match {
			entry.Match = append(entry.Match, condition(c))
		}
		list = append(list, entry)
	}
	slices.SortStableFunc(list, func(a, b bindingEntry) int {
		return cmp.Or(cmp.Compare(a.source(), b.source()), cmp.Compare(a.target(), b.target()), cmp.Compare(a.Key, b.Key))
	})
	return list
}

func (b bindingEntry) source() jms.Destination {
	if b.Topic != "" {
		return jms.Topic(b.Topic)
	}
	return jms.Exchange(b.Exchange)
}

func (b bindingEntry) target() jms.Destination {
	if b.ToExchange != "" {
		return jms.Exchange(b.ToExchange)
	}
	return jms.Queue(b.Queue)
}

// keyCell spells out an exact key, which may differ from another only in what a terminal hides.
func (b bindingEntry) keyCell() string {
	if b.ExactKey {
		return fmt.Sprintf("exactly %+q", b.Key)
	}
	return b.Key
}

func (l bindingList) String() string {
	t := newTable("SOURCE", "TARGET", "KEY", "MATCH")
	for _, b := range l {
		var conditions []string
		for _, c := range b.Match {
			conditions = append(conditions, c.String())
		}
		joint := " and "
		if b.Any {
			joint = " or "
		}
		t.add(b.source(), b.target(), b.keyCell(), strings.Join(conditions, joint))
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
	s := settings.List{"property", c.Property}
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

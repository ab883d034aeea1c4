package home

import (
	"net/url"

	"github.com/skeinmq/skein/codec/selector"
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A subscription is a queue that gets a copy of the messages for some topics.
type subscription struct {
	*queue
	terms  wire.Subscription
	filter *selector.Selector
	since  wire.Millis
	owner  string // the node that subscribed last
	// declared says that an operator declared the subscription, so consumers cannot replace or
	// end it.
	declared bool
}

// subscriptionName returns the name of the queue of a durable or a shared subscription. As in
// JMS, each of the two kinds has its own name space.
func subscriptionName(terms *wire.Subscription) string {
	prefix := wire.SharedPrefix
	if terms.Durable {
		prefix = wire.DurablePrefix
	}
	return prefix + url.PathEscape(terms.ClientID) + "/" + terms.Name
}

// subscriptionQueue returns the settings of a subscription's queue, given the settings def of
// its topic.
func subscriptionQueue(def wire.Queue, name string, terms *wire.Subscription) wire.Queue {
	def.Name, def.Storage, def.Exclusive, def.AutoDelete = name, "", !terms.Shared, !terms.Durable
	def.DedupWindow = 0 // the topic has one window for all its subscriptions
	return def
}

// createSubscription makes a subscription that begins at since.
func (h *Home) createSubscription(name string, terms *wire.Subscription, owner string, since wire.Millis) *subscription {
	s := h.memory
	if terms.Durable {
		s = h.disk
	}
	settings, _ := h.topics.settingsFor(terms.Topic)
	def := schema.Definition{Queue: withDefaults(subscriptionQueue(settings, name, terms), s), Subscription: terms, Since: since, Owner: owner}
	return h.addSubscription(s, s.backlogs.Create(def), def)
}

// addSubscription enters a subscription in the Home's tables.
func (h *Home) addSubscription(in *storage, stored *backlog.Backlog, def schema.Definition) *subscription {
	s := &subscription{terms: *def.Subscription, since: def.Since, owner: def.Owner, declared: def.Declared}
	var err error
	if s.filter, err = selector.Parse(s.terms.Selector); err != nil { // the selector was valid when it was stored
		in.txn.Fail(schema.Damaged("%v", err))
	}
	s.queue = h.newQueue(in, stored, def.Queue, wire.TopicPrefix+s.terms.Topic)
	h.subscriptions[s.Name] = s
	h.subscribers.Add(s.terms.Topic, s)
	s.unregister = func() {
		delete(h.subscriptions, s.Name)
		h.subscribers.Remove(s.terms.Topic, s)
	}
	return s
}

func (s *subscription) save() {
	s.backlog.Define(schema.Definition{Queue: s.Queue, Subscription: &s.terms, Since: s.since, Owner: s.owner, Declared: s.declared})
}

// wants reports whether s takes m, which the node from has sent to a topic that s matches.
func (s *subscription) wants(m *incoming, from string) bool {
	return (!s.terms.NoLocal || s.owner != from) && s.filter.Match(&m.message)
}

// followTopic gives s the current settings of its topic. It deletes s if no declared topic
// matches s any more.
func (s *subscription) followTopic() {
	settings, ok := s.home.topics.settingsFor(s.terms.Topic)
	if !ok {
		s.delete()
	} else if s.configure(subscriptionQueue(settings, s.Name, &s.terms)) {
		s.save()
	}
}

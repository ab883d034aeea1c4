package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/topic"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func (h *Home) addTopic(def wire.Queue) {
	h.topics[def.Name] = def
	h.declared.Add(def.Name, def.Name)
}

// declareTopic makes this a home of the topics that match def's name. The rest
// of def is for the queues of their subscriptions.
func (h *Home) declareTopic(def wire.Queue) {
	old, existed := h.topics[def.Name]
	if existed && old == def {
		return
	}
	h.addTopic(def)
	h.added(wire.TopicPrefix + def.Name)
	if key := nameKey(topicKeys, def.Name); def.Storage == wire.Transient {
		h.main.batch.Delete(key)
	} else {
		setObject(h.main, key, &def)
	}
	if existed {
		h.reviewSubscriptions(def.Name)
	}
}

func (h *Home) deleteTopic(name string) error {
	if _, ok := h.topics[name]; !ok {
		return h.notHome(wire.TopicPrefix + name)
	}
	delete(h.topics, name)
	h.declared.Remove(name, name)
	h.main.batch.Delete(nameKey(topicKeys, name))
	h.removed(wire.TopicPrefix + name)
	h.reviewSubscriptions(name)
	return nil
}

// reviewSubscriptions follows a change to a declared topic. A subscription or a
// binding that is left with no topic is deleted.
func (h *Home) reviewSubscriptions(changed string) {
	for _, b := range h.builtin.bindings {
		if topic.Overlap(changed, b.Topic) && !h.willHaveTopic(b.Topic, nil) {
			b.delete()
		}
	}
	for _, q := range h.queues {
		if q.Subscription == nil || !topic.Overlap(changed, q.Subscription.Topic) {
			continue
		}
		if def, ok := h.topicFor(q.Subscription.Topic); ok {
			q.redefine(subscriptionQueue(def, q.Name, q.Subscription))
		} else {
			q.delete()
		}
	}
}

// topicFor returns the declared topic that rules a subscription to a pattern:
// the one of that name, or else the first by name that overlaps it.
func (h *Home) topicFor(pattern string) (def wire.Queue, ok bool) {
	if def, ok = h.topics[pattern]; ok || unannounced(wire.TopicPrefix+pattern) {
		return def, ok
	}
	for name, other := range h.topics {
		if (!ok || name < def.Name) && !unannounced(wire.TopicPrefix+name) && topic.Overlap(name, pattern) {
			def, ok = other, true
		}
	}
	return def, ok
}

// willHaveTopic reports whether a pattern overlaps a topic that is declared, or
// is about to be.
func (h *Home) willHaveTopic(pattern string, coming []wire.Queue) bool {
	_, ok := h.topicFor(pattern)
	return ok || slices.ContainsFunc(coming, func(t wire.Queue) bool { return topic.Overlap(t.Name, pattern) })
}

// hasTopic reports whether this is a home of a topic. No wildcard stands for a
// temporary one.
func (h *Home) hasTopic(name string) bool {
	if _, ok := h.topics[name]; ok || unannounced(wire.TopicPrefix+name) {
		return ok
	}
	return len(h.declared.Match(name, nil)) > 0
}

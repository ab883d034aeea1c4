package home

import (
	"iter"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/topic"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// topics is a set of declared topics. No wildcard stands for a temporary one.
type topics struct {
	byName map[string]wire.Queue
	index  topic.Index[string]
}

func (t *topics) add(def wire.Queue) {
	if t.byName == nil {
		t.byName = map[string]wire.Queue{}
	}
	t.byName[def.Name] = def
	t.index.Add(def.Name, def.Name)
}

func (t *topics) remove(name string) {
	delete(t.byName, name)
	t.index.Remove(name, name)
}

// overlapping yields the names that share a topic with a pattern, or only the
// pattern itself if that is among them.
func (t *topics) overlapping(pattern string) iter.Seq[string] {
	if _, ok := t.byName[pattern]; ok {
		return slices.Values([]string{pattern})
	}
	switch {
	case unannounced(wire.TopicPrefix + pattern):
		return slices.Values([]string{})
	case !strings.ContainsAny(pattern, "*#"):
		return slices.Values(t.index.Match(pattern, nil))
	}
	return func(yield func(string) bool) {
		for name := range t.byName {
			if !unannounced(wire.TopicPrefix+name) && topic.Overlap(name, pattern) && !yield(name) {
				return
			}
		}
	}
}

func (t *topics) overlap(pattern string) bool {
	for range t.overlapping(pattern) {
		return true
	}
	return false
}

// has is overlap for the name of one topic, and quicker.
func (t *topics) has(name string) bool {
	if _, ok := t.byName[name]; ok || unannounced(wire.TopicPrefix+name) {
		return ok
	}
	return len(t.index.Match(name, nil)) > 0
}

// ruling returns the topic whose settings a subscription to a pattern has: the
// one of that name, or else the first by name that overlaps it. It is ordered if any
// of those is.
func (t *topics) ruling(pattern string) (def wire.Queue, ok bool) {
	ordered := false
	for name := range t.overlapping(pattern) {
		ordered = ordered || t.byName[name].Ordered
		if !ok || name < def.Name {
			def, ok = t.byName[name], true
		}
	}
	def.Ordered = ordered
	return def, ok
}

// declareTopic makes this a home of the topics that match def's name. The rest
// of def is for the queues of their subscriptions.
func (h *Home) declareTopic(def wire.Queue) {
	old, existed := h.topics.byName[def.Name]
	if existed && old == def {
		return
	}
	h.addTopic(def)
	h.added(wire.TopicPrefix + def.Name)
	if key := schema.TopicKeys.NameKey(def.Name); !h.storageFor(def.Storage).durable() {
		h.main.txn.Delete(key, 0)
	} else {
		schema.SetObject(h.main.txn, key, &def)
	}
	if existed || def.Ordered {
		h.reviewSubscriptions(def.Name)
	}
}

// addTopic enters a topic in the Home's tables, or gives it new settings there.
func (h *Home) addTopic(def wire.Queue) {
	h.topics.add(def)
	h.applyTopicKeyed(&def)
}

func (h *Home) applyTopicKeyed(def *wire.Queue) {
	h.setDedupWindow(wire.TopicPrefix+def.Name, h.storageFor(def.Storage), def.DedupWindow)
	h.setKeyed(wire.TopicPrefix+def.Name, nil, tiesFor(def))
}

func (h *Home) deleteTopic(name string) error {
	if _, ok := h.topics.byName[name]; !ok {
		return h.notHome(wire.TopicPrefix + name)
	}
	h.topics.remove(name)
	h.applyTopicKeyed(&wire.Queue{Name: name})
	h.main.txn.Delete(schema.TopicKeys.NameKey(name), 0)
	h.removed(wire.TopicPrefix + name)
	h.reviewSubscriptions(name)
	return nil
}

// reviewSubscriptions follows a change to a declared topic. A subscription or a
// binding that is left with no topic is deleted.
func (h *Home) reviewSubscriptions(changed string) {
	var loose []*binding
	for _, b := range h.builtin.bindings {
		if topic.Overlap(changed, b.Topic) && !h.topics.overlap(b.Topic) {
			loose = append(loose, b)
		}
	}
	h.deleteBindings(loose)
	for _, s := range h.subscriptions {
		if topic.Overlap(changed, s.terms.Topic) {
			s.followTopic()
		}
	}
}

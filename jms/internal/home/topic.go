package home

import (
	"iter"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/topic"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// topics is a set of declared topics, whose names may have wildcards. No wildcard matches a
// temporary topic.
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

// overlapping yields the declared names that match at least one topic which pattern also
// matches. If pattern itself is declared, it yields only that.
func (t *topics) overlapping(pattern string) iter.Seq[string] {
	if _, ok := t.byName[pattern]; ok {
		return slices.Values([]string{pattern})
	}
	switch {
	case isReserved(wire.TopicPrefix + pattern):
		return slices.Values([]string{})
	case !strings.ContainsAny(pattern, "*#"):
		return slices.Values(t.index.Match(pattern, nil))
	}
	return func(yield func(string) bool) {
		for name := range t.byName {
			if !isReserved(wire.TopicPrefix+name) && topic.Overlap(name, pattern) && !yield(name) {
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

// has is a quicker overlap for a name that has no wildcards.
func (t *topics) has(name string) bool {
	if _, ok := t.byName[name]; ok || isReserved(wire.TopicPrefix+name) {
		return ok
	}
	return len(t.index.Match(name, nil)) > 0
}

// settingsFor returns the declared topic from which a subscription to pattern takes its
// settings. That is the topic named pattern, or else the first by name of the topics that
// overlap pattern. The result is ordered if any of those topics is ordered.
func (t *topics) settingsFor(pattern string) (def wire.Queue, ok bool) {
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

// declareTopic makes this node a home of the topics that match def's name. The rest of def is
// the settings for the queues of their subscriptions.
func (h *Home) declareTopic(def wire.Queue) {
	old, existed := h.topics.byName[def.Name]
	if existed && old == def {
		return
	}
	h.addTopic(def)
	h.noteAdded(wire.TopicPrefix + def.Name)
	if key := schema.TopicKeys.NameKey(def.Name); !h.storageFor(def.Storage).durable() {
		h.main.txn.Delete(key, 0)
	} else {
		schema.SetObject(h.main.txn, key, &def)
	}
	if existed || def.Ordered {
		h.updateSubscriptions(def.Name)
	}
}

// addTopic enters a topic in the Home's tables, or gives it new settings there.
func (h *Home) addTopic(def wire.Queue) {
	h.topics.add(def)
	h.applyTopicKeyed(&def)
}

func (h *Home) applyTopicKeyed(def *wire.Queue) {
	h.setDedupWindow(wire.TopicPrefix+def.Name, h.storageFor(def.Storage), def.DedupWindow)
	h.setKeyed(wire.TopicPrefix+def.Name, nil, affinityFor(def))
}

func (h *Home) deleteTopic(name string) error {
	if _, ok := h.topics.byName[name]; !ok {
		return h.notHome(wire.TopicPrefix + name)
	}
	h.topics.remove(name)
	h.applyTopicKeyed(&wire.Queue{Name: name})
	h.main.txn.Delete(schema.TopicKeys.NameKey(name), 0)
	h.noteRemoved(wire.TopicPrefix + name)
	h.updateSubscriptions(name)
	return nil
}

// updateSubscriptions must be called after a declared topic has changed or been deleted. It
// deletes each subscription and binding that no declared topic matches any more.
func (h *Home) updateSubscriptions(changed string) {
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

package home

import (
	"cmp"
	"maps"
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// list returns what has been declared, in order of name, and nothing temporary.
func (h *Home) list() *wire.Resources {
	res := new(wire.Resources)
	for _, name := range slices.Sorted(maps.Keys(h.queues)) {
		switch q := h.queues[name]; {
		case q.Subscription != nil && q.Subscription.Durable:
			res.Subscriptions = append(res.Subscriptions, *q.Subscription)
		case !unannounced(wire.QueuePrefix + name):
			def := q.Queue
			def.Storage = q.shelf.storage()
			res.Queues = append(res.Queues, def)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.topics.byName)) {
		if def := h.topics.byName[name]; !unannounced(wire.TopicPrefix + name) {
			// Its limits stay unset, since their defaults depend on each subscription's storage.
			messages, bytes := def.MaxMessages, def.MaxBytes
			def = withDefaults(def, h.memory)
			def.MaxMessages, def.MaxBytes, def.Storage = messages, bytes, h.shelfFor(def.Storage).storage()
			res.Topics = append(res.Topics, def)
		}
	}
	bindings := slices.Collect(maps.Values(h.builtin.bindings))
	for _, name := range slices.Sorted(maps.Keys(h.exchanges)) {
		e := h.exchanges[name]
		def := e.Exchange
		def.Storage = e.shelf.storage()
		res.Exchanges, bindings = append(res.Exchanges, def), slices.AppendSeq(bindings, maps.Values(e.bindings))
	}
	slices.SortFunc(bindings, func(a, b *binding) int { return cmp.Compare(a.id, b.id) })
	for _, b := range bindings {
		if !unannounced(wire.QueuePrefix + b.Queue) {
			res.Bindings = append(res.Bindings, b.Binding)
		}
	}
	return res
}

// Interest returns what this node is a home of, where its outbox has messages
// for, and the homes that some of those are bound to.
func (h *Home) Interest() (homes, uses, nodes []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for q := range h.outbox.queues {
		if q.messages == 0 {
			continue
		}
		if uses = append(uses, q.For); q.Home != "" {
			nodes = append(nodes, q.Home)
		}
	}
	return h.destinations(), uses, nodes
}

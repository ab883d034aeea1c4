package home

import (
	"cmp"
	"maps"
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// list returns the declared resources, in order of name. It leaves out temporary destinations.
func (h *Home) list() *wire.Resources {
	res := new(wire.Resources)
	for _, name := range slices.Sorted(maps.Keys(h.queues)) {
		if q := h.queues[name]; !isReserved(q.destination) {
			def := q.Queue
			def.Storage = q.storage.name()
			res.Queues = append(res.Queues, def)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.subscriptions)) {
		if terms := h.subscriptions[name].terms; terms.Durable {
			res.Subscriptions = append(res.Subscriptions, terms)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.topics.byName)) {
		if def := h.topics.byName[name]; !isReserved(wire.TopicPrefix + name) {
			// A topic's limits stay unset, since their defaults depend on each subscription's
			// storage.
			messages, bytes := def.MaxMessages, def.MaxBytes
			def = withDefaults(def, h.memory)
			def.MaxMessages, def.MaxBytes, def.Storage = messages, bytes, h.storageFor(def.Storage).name()
			res.Topics = append(res.Topics, def)
		}
	}
	bindings := slices.Collect(maps.Values(h.builtin.bindings))
	for _, name := range slices.Sorted(maps.Keys(h.exchanges)) {
		e := h.exchanges[name]
		def := e.Exchange
		def.Storage = e.storage.name()
		res.Exchanges, bindings = append(res.Exchanges, def), slices.AppendSeq(bindings, maps.Values(e.bindings))
	}
	slices.SortFunc(bindings, func(a, b *binding) int { return cmp.Compare(a.id, b.id) })
	for _, b := range bindings {
		if !isReserved(wire.QueuePrefix + b.Queue) {
			res.Bindings = append(res.Bindings, b.Binding)
		}
	}
	return res
}

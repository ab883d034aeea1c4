package home

import (
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// purge drops the messages of a buffer, but for those that a consumer holds or
// that are bound to another home.
func (h *Home) purge(r *request) error {
	name, isQueue := strings.CutPrefix(r.Destination, wire.QueuePrefix)
	if !isQueue {
		return wire.Invalid.Errorf("%s holds no messages: purge a queue, or a subscription's", r.Destination)
	}
	if l := h.outbox.laneNamed(name); l != nil {
		return wire.InUse.Errorf("node %s may have these messages already: release them first", l.home)
	}
	b := h.bufferNamed(name)
	if b == nil {
		return h.notHome(r.Destination)
	}
	b.outlet.preparePurge()
	dropped := b.backlog.Purge()
	b.counts.Dropped += dropped
	b.markDirty()
	b.storage.requireSync()
	r.reply.Count = int64(dropped)
	return nil
}

// bufferNamed returns the buffer that Stats shows under a name, or nil.
func (h *Home) bufferNamed(name string) *buffer {
	if q := h.queues[name]; q != nil {
		return q.buffer
	}
	if s := h.subscriptions[name]; s != nil {
		return s.buffer
	}
	if destination, ok := strings.CutPrefix(name, wire.OutboxPrefix); ok && h.outbox.queues[destination] != nil {
		return h.outbox.queues[destination].buffer
	}
	return nil
}

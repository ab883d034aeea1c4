package home

import (
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// purge drops the messages of a listed queue, but for those that a consumer holds. Those
// that are bound to another home go only with their lane.
func (h *Home) purge(r *request) error {
	l, err := h.findListed(r)
	if err != nil {
		return err
	}
	var dropped uint64
	switch {
	case l.lane == nil:
		l.outlet.preparePurge()
		dropped = l.backlog.Purge()
	case l.lane.sentOn != nil && !l.lane.blocked && len(l.lane.messages) > 0:
		return wire.InUse.Errorf("node %s has been sent these messages, and has yet to answer: try again once it has, or is no longer linked", l.lane.home)
	default:
		dropped = l.lane.purge()
	}
	l.noteDropped(dropped)
	r.reply.Count = int64(dropped)
	return nil
}

// purge drops the bound messages, and ends their stream. Their home keeps any that it has stored.
func (l *lane) purge() (dropped uint64) {
	dropped = uint64(len(l.messages))
	for len(l.messages) > 0 {
		l.queue.remove(l.pop())
	}
	l.save()
	l.startOver()
	return dropped
}

// bufferNamed returns the buffer that Stats shows under a name, or nil.
func (h *Home) bufferNamed(name string) *buffer {
	if q := h.queueNamed(name); q != nil {
		return q.buffer
	}
	if destination, ok := strings.CutPrefix(name, wire.OutboxPrefix); ok && h.outbox.queues[destination] != nil {
		return h.outbox.queues[destination].buffer
	}
	return nil
}

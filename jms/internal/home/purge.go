package home

import (
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// purge deletes the messages of a listed queue, except those that a consumer holds. Messages
// that are bound to another home are deleted only by a purge that names their lane.
func (h *Home) purge(r *request) error {
	l, err := h.findListed(r)
	if err != nil {
		return err
	}
	var purged uint64
	switch {
	case l.lane == nil:
		l.outlet.preparePurge()
		purged = l.backlog.Purge()
	case l.lane.sentOn != nil && !l.lane.blocked && len(l.lane.messages) > 0:
		return wire.InUse.Errorf("node %s has been sent these messages, and has yet to answer: try again once it has, or is no longer linked", l.lane.home)
	default:
		purged = l.lane.purge()
	}
	l.notePurged(purged)
	r.reply.Count = int64(purged)
	return nil
}

// purge deletes the bound messages, and ends their send stream. The lane's home keeps any that
// it has already stored.
func (l *lane) purge() (purged uint64) {
	purged = uint64(len(l.messages))
	for len(l.messages) > 0 {
		l.queue.remove(l.pop())
	}
	l.save()
	l.startOver()
	return purged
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

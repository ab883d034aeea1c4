package home

import (
	"cmp"
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// reconnectGrace is how long a session's queues are kept after the link to the session's node
// has ended. A replica set's auto-delete queues are kept as long after the link to their
// consumer has ended. It is the time that nodes have to link to a new leader.
const reconnectGrace wire.Millis = 5000

// An owner is a client's session that has queues of its own.
type owner struct {
	queues map[*queue]struct{}
	// endsAt is when the queues are deleted. It is set only while the session's node is not
	// linked.
	endsAt wire.Millis
}

func sessionOf(op *wire.Op) string {
	if op.Client == nil {
		return ""
	}
	return op.Client.Session
}

// claimQueues makes op's session the owner of each queue for which a Create asks that. From any
// other operation it removes the owners, so that no peer can name one.
func claimQueues(op *wire.Op) {
	for i := range op.Resources.Topics {
		op.Resources.Topics[i].Session = ""
	}
	for i := range op.Resources.Queues {
		q := &op.Resources.Queues[i]
		if q.Session != "" && op.Kind == wire.Create && op.Client != nil {
			q.Session, q.Storage = op.Client.Session, wire.Transient
		} else {
			q.Session = ""
		}
	}
}

// checkOwner refuses an operation that names another session's queue. An operation that comes
// from no session is refused only if it is an attach, so that operators can manage any queue.
func (h *Home) checkOwner(op *wire.Op) error {
	if len(h.owners) == 0 || op.Client == nil && op.Kind != wire.Attach {
		return nil
	}
	var names []string
	if name, isQueue := strings.CutPrefix(op.Destination, wire.QueuePrefix); isQueue {
		names = append(names, name)
	}
	if res := op.Resources; res != nil {
		for i := range res.Queues {
			names = append(names, res.Queues[i].Name)
		}
		for i := range res.Bindings {
			b := &res.Bindings[i]
			if e := h.exchangeOf(b); op.Kind != wire.Unbind || e != nil && e.bindings[b.ID()] != nil {
				names = append(names, b.Queue)
			}
		}
	}
	for _, name := range names {
		if q := h.queues[name]; q != nil && q.Session != "" && q.Session != sessionOf(op) {
			return wire.Locked.Errorf("%s belongs to another connection", q.destination)
		}
	}
	return nil
}

// addOwned records q as a queue of its session, if it has a session.
func (h *Home) addOwned(q *queue) {
	if q.Session == "" {
		return
	}
	if h.owners[q.Session] == nil {
		h.owners[q.Session] = &owner{queues: map[*queue]struct{}{}}
	}
	h.owners[q.Session].queues[q] = struct{}{}
}

func (h *Home) removeOwned(q *queue) {
	if o := h.owners[q.Session]; o != nil {
		delete(o.queues, q)
		if len(o.queues) == 0 {
			delete(h.owners, q.Session)
		}
	}
}

// endSession deletes a session's queues.
func (h *Home) endSession(session string) {
	if o := h.owners[session]; o != nil {
		for q := range o.queues {
			q.delete()
		}
	}
}

// expireSessions ends the sessions whose nodes have been away for reconnectGrace.
func (h *Home) expireSessions() {
	for session, o := range h.owners {
		node, _, _ := strings.Cut(session, "/")
		switch {
		case h.peers[node] != nil:
			o.endsAt = 0
		case o.endsAt != 0 && o.endsAt <= h.now:
			h.endSession(session)
		default:
			o.endsAt = cmp.Or(o.endsAt, h.now+reconnectGrace)
			h.sessionAlarm.set(o.endsAt)
		}
	}
}

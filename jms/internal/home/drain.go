package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// drainQuiet is how long a draining Home must have stored no new message before the drain
	// is done. Senders need that time to be told of the drain, and to get the answers to what
	// they have already sent.
	drainQuiet wire.Millis = 1000
	// drainReserve is how long a queue delivers nothing after a drain has taken all the
	// messages that it could. Without that pause, a message that a consumer returns would go
	// straight to a consumer again, and the drain would never get it.
	drainReserve wire.Millis = 1000
)

// A drain is the state of a Home that takes no new sends, so that it can be emptied and
// switched off. The Home does not move its own messages: its node does, by running the jobs
// that ReviewDrain returns.
type drain struct {
	schema.Successors
	isSuccessor map[string]bool // by node
	moved       int64           // messages that have been handed over
	// done says that the Home has been found empty. Until then the Home still takes the
	// messages that could go to no other home: those of a commit, which also acknowledges this
	// Home's deliveries, and those that its listeners' clients had already sent.
	done bool
	// quietSince is when the Home last took such a message, or else when the drain began.
	quietSince wire.Millis
	// copiedIDs has, for each copy of ids, how far it has got in its window's log.
	copiedIDs map[idCopy]uint64
}

func newDrain(now wire.Millis) *drain {
	return &drain{
		Successors:  schema.Successors{Queues: map[string]string{}, Partitions: map[string]string{}},
		isSuccessor: map[string]bool{}, quietSince: now, copiedIDs: map[idCopy]uint64{},
	}
}

// Drain makes the Home refuse new sends until Undrain is called. The drain outlasts a restart.
func (h *Home) Drain() error {
	return h.turn(func() {
		if h.drain == nil {
			h.drain = newDrain(h.now)
			h.countDrained(0)
			h.main.requireSync()
			h.cfg.Logger.Warn("draining: this node takes no new sends, and hands its messages to other homes")
			h.announceDrain()
		}
	})
}

// countDrained adds to the count of messages that have been handed over, and stores the drain's
// record.
func (h *Home) countDrained(messages int) {
	h.drain.moved += int64(messages)
	schema.SetObject(h.main.txn, schema.DrainKeys.Key(), &schema.Drain{Moved: h.drain.moved})
}

// Undrain ends a drain, so that the Home takes sends again.
func (h *Home) Undrain() error {
	return h.turn(func() {
		if h.drain == nil {
			return
		}
		for name := range h.drain.Queues {
			h.main.txn.Delete(schema.DrainKeys.NameKey(name), 0)
		}
		h.main.txn.Delete(schema.DrainKeys.Key(), 0)
		h.drain = nil
		h.main.requireSync()
		h.cfg.Logger.Info("no longer draining")
		h.announceDrain()
		for q := range h.queuesAndSubscriptions {
			if b := q.batch; b != nil && b.Drain { // from now on, treat it as the batch of an interrupted move
				b.Drain = false
				b.save()
				if q.move == nil {
					b.release()
				}
			}
			if q.Ordered { // the drain may have paused the queue
				q.markDirty()
			}
		}
	})
}

// Draining reports whether the Home is refusing new sends because of Drain.
func (h *Home) Draining() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.drain != nil
}

// loadMoves reads from the store any drain that is under way, and the batches of the moves that
// were interrupted.
func (h *Home) loadMoves() {
	schema.ScanObjects(h.main.txn, schema.DrainKeys, func(_ []byte, stored schema.Drain) {
		if h.drain == nil {
			h.drain = newDrain(h.now)
			h.cfg.Logger.Warn("this node is draining, and takes no new sends: skein admin undrain ends that")
		}
		h.drain.addSuccessors(stored.Successors)
		h.drain.moved += stored.Moved
	})
	schema.ScanObjects(h.main.txn, schema.BatchKeys, func(_ []byte, stored schema.Batch) { h.loadBatch(stored) })
}

// announceDrain tells every peer that a drain has begun or ended. A peer whose version has no
// drains is told instead that the Home has lost its destinations, or has them again.
func (h *Home) announceDrain() {
	h.announce()
	all := h.destinations()
	for _, p := range h.peers {
		switch {
		case h.drain == nil:
			p.sendAnnouncement(wire.Op{Add: all})
		case p.Has(wire.Moves):
			p.sendAnnouncement(wire.Op{})
		default:
			p.sendAnnouncement(wire.Op{Remove: all})
		}
	}
}

// sendAnnouncement tells p of changes to the destinations that this node is a home of.
func (p *Peer) sendAnnouncement(news wire.Op) {
	news.Kind, news.Draining = wire.Homes, p.home.drain != nil
	if news.Draining && !p.Has(wire.Moves) {
		news.Add = nil
	}
	p.tell(news)
}

// checkDraining returns the refusal for the given messages of r if the Home is draining. A post
// is still taken, since it leaves through the outbox. So is a message for a temporary
// destination, which has no other home.
func (p *Peer) checkDraining(r *request, messages []incoming) error {
	d := p.home.drain
	switch {
	case d == nil || r.Post:
		return nil
	case !slices.ContainsFunc(messages, func(m incoming) bool { return m.refusal == nil && !isReserved(m.destination) }):
		return nil
	case !d.done && (r.Kind == wire.Commit || r.Client != nil):
		d.quietSince = p.home.now
		return nil
	case p.Has(wire.Moves):
		return p.home.errDraining(wire.Draining)
	default:
		return p.home.errDraining(wire.NotFound)
	}
}

func (h *Home) errDraining(code wire.Code) error {
	return code.Errorf("node %s is draining, and takes no new messages", h.id)
}

func errNotDraining(node string) error { return wire.Invalid.Errorf("node %s is not draining", node) }

// paused reports whether q must deliver nothing for now. For example, an ordered queue is
// paused during a move: the first messages of its message groups are leaving, and the later
// ones would overtake them if they were delivered.
func (q *queue) paused() bool {
	if d := q.home.drain; d != nil && (q.reservedUntil > q.home.now || q.Ordered && d.Queues[q.Name] != "") {
		return true
	}
	return q.Ordered && (q.regrouping() || q.move != nil)
}

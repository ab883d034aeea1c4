package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// drainQuiet is how long a draining Home must have taken no message before it is done. Senders
	// need that time to hear of the drain, and to get the answers to what they have sent.
	drainQuiet wire.Millis = 1000
	// drainReserve is how long a queue delivers nothing once a drain has taken all that it could.
	// Otherwise a message that a consumer gives back would go to a consumer again at once.
	drainReserve wire.Millis = 1000
)

// A drain is the state of a Home that takes no new sends, so that it can be emptied and
// switched off. Its node moves the messages, by the jobs that ReviewDrain gives it.
type drain struct {
	schema.Heirs
	isHeir map[string]bool // by node
	moved  int64           // messages that have been handed over
	// done says that the Home has been found empty. Until then it takes the messages that
	// could go to no other home: those of commits, which acknowledge its deliveries, and
	// those that its listeners' clients had under way.
	done bool
	// quietSince is when it last took such a message, or else when the drain began.
	quietSince wire.Millis
	// copiedIDs has how far each copy has got in its window's log.
	copiedIDs map[idCopy]uint64
}

func newDrain(now wire.Millis) *drain {
	return &drain{
		Heirs:  schema.Heirs{Queues: map[string]string{}, Partitions: map[string]string{}},
		isHeir: map[string]bool{}, quietSince: now, copiedIDs: map[idCopy]uint64{},
	}
}

// Drain has the Home take no new sends, also after a restart, until Undrain.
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

// countDrained stores the drain's own record, with some more messages handed over.
func (h *Home) countDrained(messages int) {
	h.drain.moved += int64(messages)
	schema.SetObject(h.main.txn, schema.DrainKeys.Key(), &schema.Drain{Moved: h.drain.moved})
}

// Undrain has the Home take sends again.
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
		for q := range h.consumables {
			if b := q.batch; b != nil && b.Drain { // it becomes the batch of an interrupted move
				b.Drain = false
				b.save()
				if q.move == nil {
					b.release()
				}
			}
			if q.Ordered { // it may be paused no longer
				q.markDirty()
			}
		}
	})
}

// Draining reports whether the Home takes no new sends.
func (h *Home) Draining() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.drain != nil
}

// loadMoves reads the drain, and the batches of moves that were interrupted.
func (h *Home) loadMoves() {
	schema.ScanObjects(h.main.txn, schema.DrainKeys, func(_ []byte, stored schema.Drain) {
		if h.drain == nil {
			h.drain = newDrain(h.now)
			h.cfg.Logger.Warn("this node is draining, and takes no new sends: skein admin undrain ends that")
		}
		h.drain.addHeirs(stored.Heirs)
		h.drain.moved += stored.Moved
	})
	schema.ScanObjects(h.main.txn, schema.BatchKeys, func(_ []byte, stored schema.Batch) { h.loadBatch(stored) })
}

// announceDrain tells every peer that a drain has begun or ended. A peer that knows
// nothing of drains is told that the Home has lost its destinations, or has them again.
func (h *Home) announceDrain() {
	h.announce()
	all := h.destinations()
	for _, p := range h.peers {
		switch {
		case h.drain == nil:
			p.tellHomes(wire.Op{Add: all})
		case p.Has(wire.Moves):
			p.tellHomes(wire.Op{})
		default:
			p.tellHomes(wire.Op{Remove: all})
		}
	}
}

// tellHomes sends p some news of what this node is a home of.
func (p *Peer) tellHomes(news wire.Op) {
	news.Kind, news.Draining = wire.Homes, p.home.drain != nil
	if news.Draining && !p.Has(wire.Moves) {
		news.Add = nil
	}
	p.tell(news)
}

// checkDraining refuses some messages of r if the Home is draining. A reply to a temporary
// destination has nowhere else to go, and a post leaves by the outbox.
func (p *Peer) checkDraining(r *request, messages []incoming) error {
	d := p.home.drain
	switch {
	case d == nil || r.Post:
		return nil
	case !slices.ContainsFunc(messages, func(m incoming) bool { return m.refusal == nil && !unannounced(m.destination) }):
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

// paused reports whether q may deliver nothing for now. While the first messages of its groups
// are leaving for another queue, the next ones would overtake them.
func (q *queue) paused() bool {
	if d := q.home.drain; d != nil && (q.reservedUntil > q.home.now || q.Ordered && d.Queues[q.Name] != "") {
		return true
	}
	return q.Ordered && (q.regrouping() || q.move != nil)
}

package home

import (
	"cmp"
	"maps"
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// outboxIdle is how long an empty queue of the outbox is kept.
const outboxIdle wire.Millis = 60_000

// The outbox holds posted messages, in ordinary queues. Each destination has
// one, where priority, delay and expiry work as anywhere. From there a batch at
// a time moves to the lane for one of the destination's homes.
type outbox struct {
	queues   map[*queue]struct{} // lanes too
	streams  map[string]*queue   // the lanes that have sent on a live link
	messages uint64
	drained  chan struct{} // closed once there are none
}

func (o *outbox) add(q *queue) {
	o.queues[q] = struct{}{}
	if q.Home == "" { // the limits are those of this run
		q.Queue = q.home.outboxQueue(q.Name)
	}
}

func (o *outbox) remove(q *queue) {
	delete(o.queues, q)
	delete(o.streams, q.Stream)
	o.messages -= q.messages
}

func (h *Home) outboxQueue(name string) wire.Queue {
	def := h.cfg.Outbox
	def.Name, def.KeepExpired = name, true
	return withDefaults(def, h.main)
}

// outboxFor returns the queue for what is posted to a destination.
func (h *Home) outboxFor(destination string) *queue {
	name := wire.OutboxPrefix + destination
	if q := h.queues[name]; q != nil {
		return q
	}
	q := h.createQueue(h.main, definition{Queue: wire.Queue{Name: name}, For: destination})
	q.stir()
	return q
}

// Abandon frees the messages that are bound to a home, for any other to take.
func (h *Home) Abandon(node string) (count int64, refusal error) {
	err := h.turn(func() {
		if h.peers[node] != nil {
			refusal = wire.InUse.Errorf("node %s is linked to %s, so it is not gone", node, h.id)
			return
		}
		for _, q := range slices.Collect(maps.Keys(h.outbox.queues)) {
			if q.Home == node && node != "" {
				count += q.unload()
			}
		}
		h.main.promise()
	})
	return count, cmp.Or(err, refusal)
}

// Drained returns a channel that is closed once the outbox is empty.
func (h *Home) Drained() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.outbox.drained == nil {
		h.outbox.drained = make(chan struct{})
	}
	drained := h.outbox.drained
	h.outbox.report()
	return drained
}

func (o *outbox) report() {
	if o.messages == 0 && o.drained != nil {
		close(o.drained)
		o.drained = nil
	}
}

// hear acts on what another home says.
func (o *outbox) hear(p *Peer, op *wire.Op) {
	if op.Kind == wire.Homes {
		p.offer.Update(op)
		o.stir()
	} else if q := o.streams[op.Stream]; q != nil && q.lane.via == p {
		q.hear(op)
	}
}

// lost readies the lanes of p to send again on its next link.
func (o *outbox) lost(p *Peer) {
	for stream, q := range o.streams {
		if q.lane.via == p {
			q.lane = lane{}
			delete(o.streams, stream)
		}
	}
	o.stir()
}

func (o *outbox) stir() {
	for q := range o.queues {
		q.stir()
	}
}

// forward serves a queue of the outbox.
func (q *queue) forward() {
	h := q.home
	switch {
	case q.messages == 0 && q.lane.idle == 0:
		q.lane.idle = h.now + outboxIdle
		q.alarm.set(q, q.lane.idle)
	case q.messages == 0 && q.lane.idle <= h.now:
		q.delete()
	case q.messages == 0:
		q.alarm.set(q, q.lane.idle)
	case q.Home != "":
		q.lane.idle = 0
		q.transmit()
	default:
		q.lane.idle = 0
		for _, p := range q.homes() {
			if q.messages > q.delayed && p.hasRoom(q) {
				q.load(p)
			}
		}
	}
}

// homes returns where q's messages may go, starting with each in turn: to this
// node if it is a home, and otherwise to the peers that are.
func (q *queue) homes() []*Peer {
	h := q.home
	if self := h.peers[h.id]; self != nil && self.offer.Takes(q.For) {
		return []*Peer{self}
	}
	var before, after []*Peer
	for _, node := range slices.Sorted(maps.Keys(h.peers)) {
		switch p := h.peers[node]; {
		case !p.offer.Takes(q.For):
		case node > q.lane.last:
			after = append(after, p)
		default:
			before = append(before, p)
		}
	}
	return append(after, before...)
}

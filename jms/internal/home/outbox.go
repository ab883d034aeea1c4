package home

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// The outbox holds posted messages, in one queue for each destination, and forwards them to the
// homes of those destinations.
type outbox struct {
	home        *Home
	queues      map[string]*outboxQueue   // by destination
	busy        map[*outboxQueue]struct{} // the queues that are dirty, or had messages when last served
	sendStreams map[string]*lane          // by id, the lanes that have sent a batch on a live link
	// generation grows whenever the homes of some destination may have changed.
	generation uint64
	emptied    chan struct{} // closed once no queue is busy
}

func newOutbox(h *Home) outbox {
	return outbox{home: h, queues: map[string]*outboxQueue{}, busy: map[*outboxQueue]struct{}{}, sendStreams: map[string]*lane{}, generation: 1}
}

// queueFor returns the outbox queue for a destination, and creates it if necessary. It marks
// the queue as busy, since the caller is about to add messages.
func (o *outbox) queueFor(destination string) *outboxQueue {
	q := o.queues[destination]
	if q == nil {
		def := schema.Definition{Queue: wire.Queue{Name: wire.OutboxPrefix + destination}, For: destination}
		q = o.add(o.home.main.backlogs.Create(def), destination)
	}
	o.busy[q] = struct{}{}
	q.markDirty()
	return q
}

// add adds a queue to the outbox. The queue's limits come from the current Config, and not from
// the store.
func (o *outbox) add(stored *backlog.Backlog, destination string) *outboxQueue {
	h := o.home
	def := h.cfg.Outbox
	def.Name, def.KeepExpired = wire.OutboxPrefix+destination, true
	q := &outboxQueue{outbox: o, lanes: map[string]*lane{}, cursors: map[string]*backlog.Cursors{}}
	q.buffer = h.newBuffer(h.main, stored, withDefaults(def, h.main), destination, q)
	o.queues[destination], o.busy[q] = q, struct{}{}
	return q
}

// laneNamed returns the lane that Stats shows under a name, or nil.
func (o *outbox) laneNamed(name string) *lane {
	rest, isLane := strings.CutPrefix(name, wire.LanePrefix)
	home, destination, _ := strings.Cut(rest, "/")
	if q := o.queues[destination]; isLane && q != nil {
		return q.lanes[home]
	}
	return nil
}

// handle acts on another home's announcement, or on its answer to a lane.
func (o *outbox) handle(p *Peer, op *wire.Op) {
	if op.Kind == wire.Homes {
		changed := !p.hosted.Known() || p.hosted.Draining() != op.Draining
		p.hosted.Update(op)
		if changed || len(op.Keyed) > 0 && p.hosted.Keys.Len() == 0 { // messages may have waited for this news, even if it names none of their destinations
			o.peersChanged()
		}
		o.homesChanged(op.Add)
		o.homesChanged(op.KeyedDestinations())
	} else if l := o.sentOn(p, op.Stream); l != nil {
		l.handleAnswer(op)
	}
}

// sentOn returns the lane that has sent the given send stream to p, or nil.
func (o *outbox) sentOn(p *Peer, stream string) *lane {
	if l := o.sendStreams[stream]; l != nil && l.sentOn == p {
		return l
	}
	return nil
}

// linkLost prepares the lanes that were using p to send again on the next link to the same
// node.
func (o *outbox) linkLost(p *Peer) {
	for _, l := range o.sendStreams {
		if l.sentOn == p {
			l.startOver()
		}
	}
	o.peersChanged()
}

// peersChanged marks dirty every queue that has messages.
func (o *outbox) peersChanged() {
	o.generation++
	for q := range o.busy {
		q.markDirty()
	}
}

// homesChanged marks dirty the queues that may have a new home.
func (o *outbox) homesChanged(added []string) {
	o.generation++
	for _, destination := range added {
		if strings.HasPrefix(destination, wire.TopicPrefix) { // a topic may have wildcards, and so match any queue
			o.peersChanged()
			return
		}
		if q := o.queues[destination]; q != nil {
			q.markDirty()
		}
	}
}

// homesOf returns the linked homes that accept a destination's messages, in order of id.
func (o *outbox) homesOf(destination string) []*Peer {
	h := o.home
	homes := slices.DeleteFunc(slices.Collect(maps.Values(h.peers)), func(p *Peer) bool { return !p.hosted.Accepts(destination) })
	slices.SortFunc(homes, func(a, b *Peer) int { return cmp.Compare(a.Node, b.Node) })
	return homes
}

func (o *outbox) signalIfEmpty() {
	if len(o.busy) == 0 && o.emptied != nil {
		close(o.emptied)
		o.emptied = nil
	}
}

// OutboxEmptied returns a channel that is closed once the outbox is empty.
func (h *Home) OutboxEmptied() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.outbox.emptied == nil {
		h.outbox.emptied = make(chan struct{})
	}
	emptied := h.outbox.emptied
	h.outbox.signalIfEmpty()
	return emptied
}

// Abandon frees the outbox's messages that are bound to a home which is gone for good, so that
// other homes can take them. It returns their number. It refuses while that home is linked.
func (h *Home) Abandon(node string) (count int64, refusal error) {
	err := h.turn(func() {
		if h.peers[node] != nil {
			refusal = wire.InUse.Errorf("node %s is linked to %s, so it is not gone", node, h.id)
			return
		}
		for q := range h.outbox.busy {
			if l := q.lanes[node]; l != nil {
				count += int64(len(l.messages))
				l.unbind()
				l.startOver()
			}
		}
	})
	return count, cmp.Or(err, refusal)
}

// Interest returns what decides which links the node needs. homes are the destinations that
// this node is a home of, and keyed are the keyed ones. uses are the destinations for which the
// outbox has messages, and nodes are the homes to which some of those messages are bound.
func (h *Home) Interest() (homes, keyed, uses, nodes []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for q := range h.outbox.busy {
		if q.backlog.Len() > 0 {
			uses = append(uses, q.destination)
		}
		for _, l := range q.lanes {
			if len(l.messages) > 0 {
				nodes = append(nodes, l.home)
			}
		}
	}
	return h.destinations(), slices.Collect(maps.Keys(h.keyed.causes)), uses, nodes
}

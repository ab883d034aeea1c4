package home

import (
	"crypto/rand"
	"strings"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// idLength is the number of letters in a node's id. Each letter has five random bits.
const idLength = 16

// NewID returns an id for a new Home.
func NewID() string { return strings.ToLower(rand.Text()[:idLength]) }

// load reads everything from the store except the messages, and upgrades the lanes of format 1.
func (h *Home) load() error {
	var oldLanes []backlog.Stored
	err := h.turn(func() {
		h.opened = h.now
		h.loadIdentity()
		h.loadKeyed()
		oldLanes = h.loadBuffers()
		h.loadRouting()
		h.loadMoves()
		schema.ScanObjects(h.main.txn, schema.LaneKeys, func(_ []byte, stored schema.Lane) { h.loadLane(stored) })
		h.sweepProgress()
	})
	for _, old := range oldLanes {
		for done := false; !done && err == nil; {
			err = h.turn(func() { done = h.upgradeLane(old) })
		}
	}
	return err
}

func (h *Home) loadIdentity() {
	key := schema.IdentityKey.Key()
	id, found := h.main.txn.Get(key)
	h.id = string(id)
	if !found {
		h.id = NewID()
		h.main.txn.Set(key, []byte(h.id))
	}
	h.greeting = wire.Greeting{Node: h.id, Features: wire.Features()}
}

// loadKeyed reads the dedup windows and the partitions. It must come before the queues and
// topics are loaded, since those look for their windows and partitions.
func (h *Home) loadKeyed() {
	for destination, log := range h.main.ids.Load() {
		h.addDedupWindow(destination, h.main, log)
	}
	schema.ScanObjects(h.main.txn, schema.PartitionKeys, func(key []byte, p wire.Partitions) { h.keyed.partitions[string(key[1:])] = p })
}

// loadBuffers loads the queues, the subscriptions and the outbox. It returns the backlogs that
// are lanes of format 1, for upgradeLane.
func (h *Home) loadBuffers() (oldLanes []backlog.Stored) {
	for _, stored := range h.main.backlogs.Load() {
		switch def := stored.Definition; {
		case def.Home != "":
			oldLanes = append(oldLanes, stored)
		case def.For != "":
			h.outbox.add(stored.Backlog, def.For)
		case def.Subscription != nil:
			def.Declared = def.Declared || def.Owner == "" // format 1 records only that no consumer created it
			h.addSubscription(h.main, stored.Backlog, def)
		default:
			h.addQueue(h.main, stored.Backlog, def)
		}
	}
	return oldLanes
}

func (h *Home) loadRouting() {
	txn := h.main.txn
	schema.ScanObjects(txn, schema.TopicKeys, func(_ []byte, def wire.Queue) { h.addTopic(def) })
	schema.ScanObjects(txn, schema.ExchangeKeys, func(_ []byte, def wire.Exchange) { h.exchanges[def.Name] = newExchange(def, h.main) })
	schema.ScanObjects(txn, schema.BindingKeys, func(_ []byte, def wire.Binding) { h.addBinding(def) })
}

// loadLane restores a stored lane, and holds the messages that it lists.
func (h *Home) loadLane(stored schema.Lane) *lane {
	q := h.outbox.queueFor(stored.For)
	var messages []*backlog.Message
	for _, p := range stored.Positions {
		if m, found := q.backlog.Get(p); found {
			messages = append(messages, &m)
		} else {
			h.main.txn.Fail(schema.Damaged("a message for %s is missing from the outbox", stored.For))
		}
	}
	if stored.Proposed != nil {
		h.cfg.Planner.Resume(stored.Proposed, h.now)
	}
	l := q.laneFor(stored.Home)
	l.hold(stored, messages)
	return l
}

package home

import (
	"cmp"
	"errors"
	"slices"

	"github.com/skeinmq/skein/codec/selector"
	"github.com/skeinmq/skein/jms/internal/offer"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// prepareDeclare cleans and checks resources, and asks the guard about each.
func (p *Peer) prepareDeclare(res *wire.Resources) error {
	if res == nil {
		return errors.New("the operation needs resources")
	}
	return res.Clean(p.allow)
}

// declare creates or changes all of res, or none of it.
func (h *Home) declare(res *wire.Resources) error {
	if err := h.checkDeclare(res); err != nil {
		return err
	}
	for _, def := range res.Queues {
		if q := h.queues[def.Name]; q != nil {
			q.redefine(def)
		} else {
			h.createQueue(h.shelfFor(def.Storage), definition{Queue: def})
		}
	}
	for _, def := range res.Topics {
		h.declareTopic(def)
	}
	for _, s := range res.Subscriptions {
		if q := h.ensureSubscription(subscriptionName(&s), &s, ""); !q.Declared {
			q.Declared = true
			q.save()
		}
	}
	for _, def := range res.Exchanges {
		h.declareExchange(def)
	}
	for _, def := range res.Bindings {
		h.bind(def)
	}
	h.main.promise()
	return nil
}

func (h *Home) checkDeclare(res *wire.Resources) error {
	if err := h.checkCount(h.countNew(res)); err != nil {
		return err
	}
	for _, def := range slices.Concat(res.Queues, res.Topics) {
		if def.Storage == wire.Durable && h.disk == nil {
			return h.needsDisk(def.Name)
		}
	}
	for _, def := range res.Queues {
		if q := h.queues[def.Name]; q != nil && q.shelf != h.shelfFor(def.Storage) {
			return wire.InUse.Errorf("queue:%s cannot change between durable and transient: delete it first", def.Name)
		}
	}
	plan := newPlan(res)
	for i := range res.Subscriptions {
		if err := h.checkDeclaredSubscription(&res.Subscriptions[i], plan); err != nil {
			return err
		}
	}
	for i := range res.Exchanges {
		if err := h.checkExchange(&res.Exchanges[i], plan); err != nil {
			return err
		}
	}
	for i := range res.Bindings {
		b := &res.Bindings[i]
		if err := h.checkBinding(b, plan); err != nil {
			return wire.Invalid.Refusal(err).Code.Errorf("%s: %v", b.Label(), err)
		}
	}
	return nil
}

// checkCount reports whether the Home has room for more resources.
func (h *Home) checkCount(more int) error {
	if len(h.queues)+len(h.topics.byName)+len(h.exchanges)+h.bindings+more > offer.Max {
		return wire.Full.Errorf("a node has at most %d queues, topics, subscriptions, exchanges and bindings together", offer.Max)
	}
	return nil
}

func (h *Home) needsDisk(name string) error {
	return wire.Invalid.Errorf("%s is durable, and node %s has no directory", name, h.id)
}

func (h *Home) shelfFor(storage string) *shelf {
	if storage == wire.Transient {
		return h.memory
	}
	return h.main
}

// withDefaults fills in the zero fields of a queue on s.
func withDefaults(def wire.Queue, s *shelf) wire.Queue {
	messages, bytes := int64(1_000_000), int64(256<<20)
	if s.durable() {
		messages, bytes = 10_000_000, 16<<30
	}
	def.MaxMessages, def.MaxBytes = cmp.Or(def.MaxMessages, messages), cmp.Or(def.MaxBytes, bytes)
	def.AckTimeout = cmp.Or(def.AckTimeout, 30_000)
	def.MaxDeliveries = cmp.Or(def.MaxDeliveries, 10)
	def.RetryDelay, def.RetryBackoff = cmp.Or(def.RetryDelay, 1000), cmp.Or(def.RetryBackoff, 2)
	def.MaxRetryDelay = cmp.Or(def.MaxRetryDelay, max(60_000, def.RetryDelay))
	def.DeadLetters = cmp.Or(def.DeadLetters, wire.DeadLetters)
	return def
}

func (h *Home) createQueue(s *shelf, def definition) *queue {
	h.lastQueue++
	s.batch.Set([]byte{counterKey}, appendNumbers(nil, h.lastQueue))
	def.Queue = withDefaults(def.Queue, s)
	q := h.addQueue(s, h.lastQueue, def)
	q.save()
	if q.plain() {
		h.added(wire.QueuePrefix + q.Name)
	}
	return q
}

// addQueue enters a queue in the Home's tables.
func (h *Home) addQueue(s *shelf, id uint64, def definition) *queue {
	q := &queue{
		definition: def,
		home:       h,
		shelf:      s,
		id:         id,
		attempts:   map[position]int{},
		leased:     map[position]struct{}{},
		blocked:    map[*inflow]struct{}{},
	}
	h.queues[def.Name] = q
	if sub := def.Subscription; sub != nil {
		var err error
		if q.filter, err = selector.Parse(sub.Selector); err != nil {
			h.damaged(err.Error())
		}
		h.subscribers.Add(sub.Topic, q)
	}
	if def.For != "" {
		h.outbox.add(q)
	}
	return q
}

func (q *queue) save() { setObject(q.shelf, q.key(queueKeys), &q.definition) }

func (q *queue) redefine(def wire.Queue) {
	if def = withDefaults(def, q.shelf); def != q.Queue {
		q.Queue = def
		q.save()
		q.stir()
		q.unblock() // it may have room now, or drop
	}
}

// delete removes a declared destination.
func (h *Home) delete(destination string) error {
	defer h.main.promise()
	switch prefix, name := wire.Split(destination); prefix {
	case wire.TopicPrefix:
		return h.deleteTopic(name)
	case wire.ExchangePrefix:
		return h.deleteExchange(name)
	}
	q, err := h.queue(destination)
	if err == nil {
		q.delete()
	}
	return err
}

// delete removes q, and counts its messages as dropped.
func (q *queue) delete() {
	h := q.home
	q.deleted = true
	q.alarm.stop()
	delete(h.queues, q.Name)
	switch {
	case q.Subscription != nil:
		h.subscribers.Remove(q.Subscription.Topic, q)
	case q.For != "":
		h.outbox.remove(q)
	default:
		h.removed(wire.QueuePrefix + q.Name)
	}
	for b := range q.bindings {
		b.delete()
	}
	h.announce() // before the senders and consumers look for it again
	q.unblock()
	for _, v := range q.views {
		for _, c := range v.consumers {
			c.credit = 0
			c.flush(true)
			delete(c.peer.consumers, c.id)
			c.peer.tell(wire.Op{Kind: wire.Cancel, Consumer: c.id, Error: wire.NotFound.Errorf("%s was deleted", q.destination())})
		}
	}
	q.views = nil

	q.shelf.batch.Delete(q.key(queueKeys))
	q.shelf.batch.Delete(q.key(stateKeys))
	if q.messages > 0 {
		h.dropped += q.messages
		h.cfg.Logger.Warn("deleted a queue with messages", "queue", q.Name, "messages", q.messages)
		for _, kind := range []byte{attemptKeys, scheduleKeys, messageKeys} {
			q.discard(q.key(kind), numberKey(kind, q.id+1))
		}
	}
}

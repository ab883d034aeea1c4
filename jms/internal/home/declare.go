package home

import (
	"cmp"
	"errors"
	"slices"

	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// prepareDeclare cleans and checks op's resources, and asks the guard about each.
func (p *Peer) prepareDeclare(op *wire.Op) error {
	res := op.Resources
	if res == nil {
		return errors.New("the operation needs resources")
	}
	claimQueues(op)
	return res.Clean(p.allow)
}

// declare creates or changes all of res, or none of it.
func (h *Home) declare(res *wire.Resources) error {
	pending := newPendingResources(res)
	if err := cmp.Or(h.checkDeclare(res, pending), h.checkAlternates(res, pending)); err != nil {
		return err
	}
	h.apply(res)
	return nil
}

// apply makes the changes of a declaration that has been checked.
func (h *Home) apply(res *wire.Resources) {
	for _, def := range res.Queues {
		h.declareQueue(def)
	}
	for _, def := range res.Topics {
		h.declareTopic(def)
	}
	for _, s := range res.Subscriptions {
		h.declareSubscription(&s)
	}
	for _, def := range res.Exchanges {
		h.declareExchange(def)
	}
	for _, def := range res.Bindings {
		h.bind(def)
	}
	h.main.requireSync()
}

func (h *Home) checkDeclare(res *wire.Resources, pending *pendingResources) error {
	if err := h.checkCount(h.countNew(res)); err != nil {
		return err
	}
	for _, def := range slices.Concat(res.Queues, res.Topics) {
		if def.Storage == wire.Durable && h.disk == nil {
			return h.needsDisk(def.Name)
		}
	}
	for _, def := range res.Queues {
		if q := h.queues[def.Name]; q != nil && !q.implicit && h.changesStorage(q.storage, q.Storage, def.Storage) {
			return wire.InUse.Errorf("queue:%s cannot change between durable and transient: delete it first", def.Name)
		}
	}
	for i := range res.Subscriptions {
		if err := h.checkDeclaredSubscription(&res.Subscriptions[i], pending); err != nil {
			return err
		}
	}
	for i := range res.Exchanges {
		if err := h.checkExchange(&res.Exchanges[i]); err != nil {
			return err
		}
	}
	for i := range res.Bindings {
		b := &res.Bindings[i]
		if err := h.checkBinding(b, pending); err != nil {
			return wire.Invalid.Refusal(err).Code.Errorf("%s: %v", b.Label(), err)
		}
	}
	return nil
}

// checkCount returns an error unless the Home has room for so many more resources.
func (h *Home) checkCount(more int) error {
	if len(h.queues)+len(h.subscriptions)+len(h.outbox.queues)+len(h.topics.byName)+len(h.exchanges)+h.bindings+more > hosted.Max {
		return wire.Full.Errorf("a node has at most %d queues, topics, subscriptions, exchanges and bindings together", hosted.Max)
	}
	return nil
}

func (h *Home) needsDisk(name string) error {
	return wire.Invalid.Errorf("%s is durable, and node %s has no directory: give the node one, or do not declare this as durable", name, h.id)
}

// withDefaults returns def with a default in each unset field. The default limits depend on the
// storage s.
func withDefaults(def wire.Queue, s *storage) wire.Queue {
	messages, bytes := int64(1_000_000), int64(256<<20)
	if s.durable() {
		messages, bytes = 10_000_000, 16<<30
	}
	def.MaxMessages, def.MaxBytes = cmp.Or(def.MaxMessages, messages), cmp.Or(def.MaxBytes, bytes)
	def.AckTimeout = cmp.Or(def.AckTimeout, 30_000)
	def.MaxDeliveries = cmp.Or(def.MaxDeliveries, 10)
	def.RetryDelay, def.RetryBackoff = cmp.Or(def.RetryDelay, 1000), cmp.Or(def.RetryBackoff, 2)
	def.MaxRetryDelay = cmp.Or(def.MaxRetryDelay, max(60_000, def.RetryDelay))
	if def.DeadLetterExchange == "" && !def.DropDeadLetters {
		def.DeadLetters = cmp.Or(def.DeadLetters, wire.DeadLetters)
	}
	return def
}

// declareQueue creates a queue, or gives it new settings.
//
// A dead-letter queue that was declared as transient is gone after a restart, and the home may
// need the queue before it is declared again. The home then creates it on disk. The declaration
// that follows asks for a different storage, but must not fail, or the node could not start.
func (h *Home) declareQueue(def wire.Queue) {
	q, s := h.queues[def.Name], h.storageFor(def.Storage)
	if q != nil && !q.implicit {
		s = q.storage // see changesStorage
	}
	if q != nil && q.storage != s {
		if q.backlog.Len() == 0 && q.consumers == 0 && len(q.bindings) == 0 {
			q.delete()
			q = nil
		} else {
			h.cfg.Logger.Warn("a queue stays durable until it is declared while empty: it had dead letters before it was declared as transient", "queue", q.Name)
		}
	}
	if q == nil {
		h.createQueue(s, schema.Definition{Queue: def})
		return
	}
	q.markUsed()
	if changed := q.configure(withClientsParts(def, &q.Queue)); changed || q.implicit {
		q.implicit = q.storage != s
		q.applyKeyed(&q.Queue)
		q.backlog.Define(schema.Definition{Queue: q.Queue, Implicit: q.implicit})
	}
}

// withClientsParts returns the new settings def, plus those parts of the old settings that only
// a listener's client can declare. So when that client repeats its declaration after an
// operator's change, the declaration still matches.
func withClientsParts(def wire.Queue, old *wire.Queue) wire.Queue {
	def.Session, def.Arguments = old.Session, cmp.Or(def.Arguments, old.Arguments)
	if old.EmptyDeadLetterKey && def.DeadLetterKey == "" && def.DeadLetterExchange == old.DeadLetterExchange {
		def.EmptyDeadLetterKey = true
	}
	return def
}

// countDestroyed runs a deletion, and puts in the reply how many messages were deleted with it.
func (h *Home) countDestroyed(r *request, deletion func(*request) error) error {
	before := h.dropped
	err := deletion(r)
	r.reply.Destroyed = new(int64(h.dropped - before))
	return err
}

// delete removes a declared destination, if the destination meets r's terms.
func (h *Home) delete(r *request) error {
	defer h.main.requireSync()
	terms := cmp.Or(r.Terms, new(wire.Terms))
	switch prefix, name := wire.Split(r.Destination); prefix {
	case wire.TopicPrefix:
		return h.deleteTopic(name)
	case wire.ExchangePrefix:
		if e := h.exchanges[name]; e != nil && terms.IfUnused && len(e.bindings) > 0 {
			return wire.InUse.Errorf("%s has bindings", r.Destination)
		}
		return h.deleteExchange(name)
	}
	q, err := h.queue(r.Destination)
	switch {
	case err != nil:
		return err
	case terms.IfEmpty && q.backlog.Free() > 0:
		return wire.InUse.Errorf("%s is not empty", r.Destination)
	case terms.IfUnused && q.consumers > 0:
		return wire.InUse.Errorf("%s has a consumer", r.Destination)
	}
	r.reply.Count = int64(q.backlog.Free())
	q.delete()
	return nil
}

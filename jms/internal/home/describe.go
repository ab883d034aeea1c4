package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// prepareDescribe lets a peer see a destination if the peer has any right to it.
func (p *Peer) prepareDescribe(op *wire.Op) (err error) {
	if op.Destination, err = wire.Clean(op.Destination); err != nil {
		return err
	}
	return wire.Guard(p.allow).AllowsUse(op.Destination)
}

// describe answers r with the description of a queue or an exchange.
func (h *Home) describe(r *request, destination string) error {
	if prefix, name := wire.Split(destination); prefix == wire.ExchangePrefix && h.exchanges[name] != nil {
		e := h.exchanges[name]
		r.reply.Description = &wire.Description{Exchange: e.Exchange, Replicated: h.replicated()}
		r.reply.Description.Exchange.Storage = e.storage.name()
		return nil
	}
	q, err := h.queue(destination)
	if err == nil {
		q.markUsed()
		r.reply.Description = q.describe()
	}
	return err
}

func (q *queue) describe() *wire.Description {
	d := &wire.Description{Queue: q.Queue, Ready: int64(q.backlog.Free()), Consumers: q.consumers, Replicated: q.home.replicated()}
	d.Queue.Storage = q.storage.name()
	return d
}

// create declares those of r's queues, exchanges and bindings that do not exist yet. It answers
// with the description of the first queue, or else of the first exchange.
func (h *Home) create(r *request) error {
	all := r.Resources
	missing := wire.Resources{
		Queues:    slices.DeleteFunc(slices.Clone(all.Queues), func(q wire.Queue) bool { return h.queues[q.Name] != nil }),
		Exchanges: slices.DeleteFunc(slices.Clone(all.Exchanges), func(e wire.Exchange) bool { return h.exchanges[e.Name] != nil }),
		Bindings:  all.Bindings,
	}
	var first string
	var created bool
	switch {
	case len(all.Queues) > 0:
		first, created = wire.QueuePrefix+all.Queues[0].Name, h.queues[all.Queues[0].Name] == nil
	case len(all.Exchanges) > 0:
		first, created = wire.ExchangePrefix+all.Exchanges[0].Name, h.exchanges[all.Exchanges[0].Name] == nil
	}
	if err := h.checkDeclare(&missing, newPendingResources(&missing)); err != nil {
		return err
	}
	switch {
	case h.countNew(&missing) == 0: // clients often repeat a declaration, and that needs no sync
	case r.Terms != nil && r.Terms.Passive:
		return wire.NotFound.Errorf("node %s lacks some of these resources", h.id)
	default:
		h.apply(&missing)
	}
	if first == "" {
		return nil
	}
	err := h.describe(r, first)
	if err == nil {
		r.reply.Description.Created = created
	}
	return err
}

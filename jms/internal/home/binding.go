package home

import (
	"errors"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A binding leads from an exchange to a queue, or to another exchange. The binding is stored on
// disk if both its ends are durable.
type binding struct {
	queue  *queue    // the target, or nil
	onward *exchange // the target, if queue is nil
	wire.Binding
	id         string
	exchange   *exchange
	conditions []condition
}

// A condition is what a binding of a headers exchange requires of one property: a value, a
// type, or (if neither is set) only that the property is present.
type condition struct {
	property string
	value    codec.Value
	typ      codec.Type
}

func (c *condition) holds(m *incoming) bool {
	switch v := m.message.Property(c.property); {
	case c.value.Type() != codec.TypeMissing:
		return v == c.value
	case c.typ != codec.TypeMissing:
		return v.Type() == c.typ
	default:
		return v.Type() != codec.TypeMissing || m.hasVoid(c.property)
	}
}

func (b *binding) accepts(m *incoming) bool {
	for i := range b.conditions {
		if b.conditions[i].holds(m) == b.Any {
			return b.Any
		}
	}
	return !b.Any
}

// exchangeOf returns the exchange that def names, or nil.
func (h *Home) exchangeOf(def *wire.Binding) *exchange {
	if def.Topic != "" {
		return h.builtin
	}
	return h.exchanges[def.Exchange]
}

// checkBinding returns an error unless b can be made once the pending resources exist.
func (h *Home) checkBinding(b *wire.Binding, pending *pendingResources) (err error) {
	kind := pending.exchanges[b.Exchange]
	if e := h.exchangeOf(b); e != nil {
		kind = e.Kind
	}
	switch {
	case kind == "" || b.Topic != "" && !h.topics.overlap(b.Topic) && !pending.topics.overlap(b.Topic):
		err = h.notHome(b.Source())
	case kind != wire.Headers && len(b.Match) > 0:
		err = errors.New("only a headers exchange looks at properties")
	case b.ToExchange != "":
		if h.exchanges[b.ToExchange] == nil && pending.exchanges[b.ToExchange] == "" {
			err = h.notHome(b.Target())
		}
	case !pending.queues[b.Queue]:
		_, err = h.queue(wire.QueuePrefix + b.Queue)
	}
	return err
}

// addBinding enters a binding in the Home's tables. It returns nil if the binding exists
// already, or if one of its ends does not exist.
func (h *Home) addBinding(def wire.Binding) *binding {
	b := &binding{Binding: def, id: def.ID(), exchange: h.exchangeOf(&def), queue: h.queues[def.Queue], onward: h.exchanges[def.ToExchange]}
	if b.exchange == nil || b.queue == nil && b.onward == nil || b.exchange.bindings[b.id] != nil {
		return nil
	}
	for _, c := range def.Match {
		value, typ := c.Want()
		b.conditions = append(b.conditions, condition{c.Property, value, typ})
	}
	b.exchange.add(b)
	h.bindings++
	if b.onward != nil {
		b.onward.inbound[b] = struct{}{}
		h.setKeyed(b.Source(), b, h.keyed.affinityOf(b.Target()))
	} else {
		b.queue.bindings[b] = struct{}{}
		h.setKeyed(b.Source(), b, affinityFor(&b.queue.Queue))
	}
	return b
}

func (h *Home) bind(def wire.Binding) {
	if b := h.addBinding(def); b != nil && b.durable() {
		schema.SetObject(h.disk.txn, schema.BindingKeys.NameKey(b.id), &def)
	}
}

func (b *binding) durable() bool {
	if b.onward != nil {
		return b.exchange.storage.durable() && b.onward.storage.durable()
	}
	return b.exchange.storage.durable() && b.queue.storage.durable()
}

// unbind removes the given bindings. If any of them does not exist, it removes none.
func (h *Home) unbind(defs []wire.Binding) error {
	var found []*binding
	for _, def := range defs {
		e := h.exchangeOf(&def)
		if e == nil || e.bindings[def.ID()] == nil {
			return wire.NotFound.Errorf("node %s does not have %s, with that key and those conditions", h.id, def.Label())
		}
		found = append(found, e.bindings[def.ID()])
	}
	h.deleteBindings(found)
	h.main.requireSync()
	return nil
}

// deleteBindings removes the given bindings. An auto-delete exchange that loses its last
// binding is deleted too, and so are the bindings that lead to that exchange, and so on.
func (h *Home) deleteBindings(loose []*binding) {
	chainCut := false
	for i := 0; i < len(loose); i++ { // the slice grows
		b := loose[i]
		e := b.exchange
		if e.bindings[b.id] != b { // it is listed twice
			continue
		}
		h.cut(b)
		chainCut = chainCut || b.onward != nil
		if e.AutoDelete && len(e.bindings) == 0 && h.exchanges[e.Name] == e {
			loose = h.removeExchange(e, loose)
		}
	}
	if chainCut { // a blocked message may now be routed past the full queue
		for b := range h.blocking {
			b.unblock()
		}
	}
}

func (h *Home) cut(b *binding) {
	b.exchange.remove(b)
	if b.onward != nil {
		delete(b.onward.inbound, b)
	} else {
		delete(b.queue.bindings, b)
		b.queue.unblock() // a blocked message may now be routed past this queue
	}
	h.bindings--
	h.setKeyed(b.Source(), b, affinity{})
	if b.durable() {
		h.disk.txn.Delete(schema.BindingKeys.NameKey(b.id), 0)
	}
}

package home

import (
	"errors"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A binding leads from an exchange to a queue, or to another exchange. It is on disk if
// both its ends are.
type binding struct {
	queue  *queue    // or nil
	onward *exchange // in place of queue
	wire.Binding
	id         string
	exchange   *exchange
	conditions []condition
}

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

// checkBinding reports whether b can be made, once the rest of its plan is.
func (h *Home) checkBinding(b *wire.Binding, coming *plan) (err error) {
	kind := coming.exchanges[b.Exchange]
	if e := h.exchangeOf(b); e != nil {
		kind = e.Kind
	}
	switch {
	case kind == "" || b.Topic != "" && !h.topics.overlap(b.Topic) && !coming.topics.overlap(b.Topic):
		err = h.notHome(b.Source())
	case kind != wire.Headers && len(b.Match) > 0:
		err = errors.New("only a headers exchange looks at properties")
	case b.ToExchange != "":
		if h.exchanges[b.ToExchange] == nil && coming.exchanges[b.ToExchange] == "" {
			err = h.notHome(b.Target())
		}
	case !coming.queues[b.Queue]:
		_, err = h.queue(wire.QueuePrefix + b.Queue)
	}
	return err
}

// addBinding enters a binding in the tables, unless it is there or lacks an end.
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
		h.setKeyed(b.Source(), b, h.keyed.tiesOf(b.Target()))
	} else {
		b.queue.bindings[b] = struct{}{}
		h.setKeyed(b.Source(), b, tiesFor(&b.queue.Queue))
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

// unbind removes all of some bindings, or none.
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

// deleteBindings removes some bindings, and each exchange that was to last only as long
// as its own. The bindings to such an exchange go too, and so on up a chain.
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
	if chainCut { // what waits for any queue may now go elsewhere
		for b := range h.crowded {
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
		b.queue.unblock() // what waits for it may now go elsewhere
	}
	h.bindings--
	h.setKeyed(b.Source(), b, ties{})
	if b.durable() {
		h.disk.txn.Delete(schema.BindingKeys.NameKey(b.id), 0)
	}
}

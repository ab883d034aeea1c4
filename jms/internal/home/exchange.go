package home

import (
	"cmp"
	"maps"
	"slices"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/topic"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// An exchange routes a message, through its bindings, to queues and to further exchanges.
type exchange struct {
	wire.Exchange
	storage *storage

	bindings map[string]*binding              // by ID
	byKey    map[string]map[*binding]struct{} // for a direct exchange
	patterns topic.Index[*binding]            // for a topic exchange
	inbound  map[*binding]struct{}            // the bindings that lead to this exchange
	visited  uint64                           // the number of the last routing that reached it
}

func newExchange(def wire.Exchange, s *storage) *exchange {
	return &exchange{Exchange: def, storage: s, bindings: map[string]*binding{}, byKey: map[string]map[*binding]struct{}{}, inbound: map[*binding]struct{}{}}
}

func (e *exchange) destination() string { return wire.ExchangePrefix + e.Name }

func (e *exchange) readsKeys() bool { return e.Kind == wire.Topic || e.Kind == wire.Direct }

// match appends to found the bindings that accept m under the given routing key.
func (e *exchange) match(m *incoming, key string, found []*binding) []*binding {
	switch e.Kind {
	case wire.Topic:
		return e.patterns.Match(key, found)
	case wire.Direct:
		for b := range e.byKey[key] {
			found = append(found, b)
		}
	default:
		for _, b := range e.bindings {
			if b.accepts(m) { // the bindings of a fanout exchange have no conditions
				found = append(found, b)
			}
		}
	}
	return found
}

func (e *exchange) add(b *binding) {
	e.bindings[b.id] = b
	switch e.Kind {
	case wire.Topic:
		e.patterns.Add(b.Key+b.Topic, b)
	case wire.Direct:
		if e.byKey[b.Key] == nil {
			e.byKey[b.Key] = map[*binding]struct{}{}
		}
		e.byKey[b.Key][b] = struct{}{}
	}
}

func (e *exchange) remove(b *binding) {
	delete(e.bindings, b.id)
	e.patterns.Remove(b.Key+b.Topic, b)
	delete(e.byKey[b.Key], b)
	if len(e.byKey[b.Key]) == 0 {
		delete(e.byKey, b.Key)
	}
}

// checkExchange returns an error unless def can be declared.
func (h *Home) checkExchange(def *wire.Exchange) error {
	switch e := h.exchanges[def.Name]; {
	case def.Storage == wire.Durable && h.disk == nil:
		return h.needsDisk(wire.ExchangePrefix + def.Name)
	case e != nil && (e.Kind != def.Kind || h.changesStorage(e.storage, e.Storage, def.Storage)):
		return wire.InUse.Errorf("exchange:%s cannot change its kind or storage: delete it first", def.Name)
	}
	return nil
}

// checkAlternates returns an error unless each alternate exchange in res exists or is pending.
func (h *Home) checkAlternates(res *wire.Resources, pending *pendingResources) error {
	for _, def := range res.Exchanges {
		if def.Alternate != "" && h.exchanges[def.Alternate] == nil && pending.exchanges[def.Alternate] == "" {
			return wire.NotFound.Errorf("the alternate of exchange:%s: %v", def.Name, h.notHome(wire.ExchangePrefix+def.Alternate))
		}
	}
	return nil
}

func (h *Home) declareExchange(def wire.Exchange) {
	e := h.exchanges[def.Name]
	if e == nil {
		e = newExchange(def, h.storageFor(def.Storage))
		h.exchanges[def.Name] = e
		h.noteAdded(wire.ExchangePrefix + def.Name)
	}
	def.Arguments = cmp.Or(def.Arguments, e.Arguments) // as for a queue
	e.Exchange = def
	schema.SetObject(e.storage.txn, schema.ExchangeKeys.NameKey(def.Name), &def)
}

func (h *Home) deleteExchange(name string) error {
	e := h.exchanges[name]
	if e == nil {
		return h.notHome(wire.ExchangePrefix + name)
	}
	h.deleteBindings(h.removeExchange(e, nil))
	return nil
}

// removeExchange removes e from the Home's tables. It appends to loose the bindings from and to
// e, which the caller must delete.
func (h *Home) removeExchange(e *exchange, loose []*binding) []*binding {
	delete(h.exchanges, e.Name)
	e.storage.txn.Delete(schema.ExchangeKeys.NameKey(e.Name), 0)
	h.noteRemoved(e.destination())
	return slices.AppendSeq(slices.AppendSeq(loose, maps.Values(e.bindings)), maps.Keys(e.inbound))
}

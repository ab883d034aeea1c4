package home

import (
	"cmp"
	"slices"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A dead letter's route, and the history of its deaths, are kept in its record. So its body
// is not written again, and no sender can forge a history.

// These bound the entries of a history, and the routing keys in each.
const maxDeaths, maxDeathKeys = 256, 16

var causeWords = [...]string{
	schema.Rejected: wire.DiedRejected, schema.Expired: wire.DiedExpired,
	schema.Overflowed: wire.DiedMaxLength, schema.Exhausted: wire.DiedDeliveryLimit,
}

func routeOf(m *backlog.Message) schema.Route {
	if m.Amendment == nil {
		return schema.Route{}
	}
	return m.Amendment.Route
}

// deadLetterTargets returns the buffers that m goes on to, and brings its route up to date.
// The result is valid until the next call.
func (b *buffer) deadLetterTargets(m *backlog.Message, cause schema.Cause, route *schema.Route) []*buffer {
	h := b.home
	r := &h.deadRouting
	r.begin(h)
	if b.DropDeadLetters {
		return nil
	}
	if b.DeadLetterExchange == "" {
		r.add(h.deadLetterQueue(b.DeadLetters))
		// A cycle of such queues needs a history to end it only if it could turn with no pause.
		if route.Destination == "" && cause != schema.Overflowed && (cause != schema.Expired || b.MaxAge >= 0) {
			return r.targets
		}
	}

	letter := incoming{message: b.backlog.Decode(m)}
	letter.key, letter.furtherKeys = ownKey(&letter.message, route), wire.KeysOf(&letter.message)
	deaths := b.withDeath(wire.ParseDeaths(route.Deaths), cause, &letter)
	route.Destination, route.Key = cmp.Or(letter.message.Destination, b.destination), letter.message.RoutingKey
	route.Deaths = wire.FormatDeaths(deaths)
	if b.DeadLetterExchange != "" {
		b.routeByExchange(&letter, route)
	}
	return slices.DeleteFunc(r.targets, func(t *buffer) bool { return closesCycle(deaths, t.Name) })
}

// deadLetterQueue returns a queue, which it makes if need be.
func (h *Home) deadLetterQueue(name string) *queue {
	if q := h.queues[name]; q != nil {
		return q
	}
	return h.createQueue(h.main, schema.Definition{Queue: wire.Queue{Name: name, MaxDeliveries: -1}, Implicit: true})
}

// ownKey returns the routing key that has brought m to its queue. For a message that was
// sent to a queue or a topic with none, it is the name of that.
func ownKey(m *codec.Message, route *schema.Route) string {
	key := m.RoutingKey
	if route.Destination == "" && m.Property(wire.AMQPProperty).Type() == codec.TypeMissing {
		key, _ = wire.CleanKey(key) // one that cannot be cleaned stays as it is
	}
	if prefix, name := wire.Split(m.Destination); key == "" && prefix != wire.ExchangePrefix {
		return name
	}
	return key
}

// routeByExchange sends a letter through b's dead-letter exchange, if that exists.
func (b *buffer) routeByExchange(letter *incoming, route *schema.Route) {
	h := b.home
	if b.DeadLetterKey != "" || b.EmptyDeadLetterKey {
		letter.key, letter.furtherKeys, route.OneKey = b.DeadLetterKey, nil, true
	}
	route.Destination, route.Key = wire.ExchangePrefix+b.DeadLetterExchange, letter.key
	if b.DeadLetterExchange == wire.DefaultExchange {
		route.Destination = wire.QueuePrefix + letter.key
		h.deadRouting.toNamed(h, letter)
	} else {
		letter.message.SetProperty(wire.DeathsProperty, codec.StringValue(route.Deaths))
		h.deadRouting.through(h, h.exchanges[b.DeadLetterExchange], letter)
	}
}

// withDeath puts a letter's death in b at the front of its history.
func (b *buffer) withDeath(deaths []wire.Death, cause schema.Cause, letter *incoming) []wire.Death {
	death := wire.Death{
		Queue: b.Name, Reason: causeWords[cause], Time: b.home.now.Time(), First: len(deaths) == 0,
		Destination: letter.message.Destination,
		Keys:        append([]string{letter.key}, letter.furtherKeys[:min(len(letter.furtherKeys), maxDeathKeys-1)]...),
	}
	if i := slices.IndexFunc(deaths, func(d wire.Death) bool { return d.Queue == death.Queue && d.Reason == death.Reason }); i >= 0 {
		death = deaths[i]
		deaths = slices.Delete(deaths, i, i+1)
	}
	death.Count++
	return slices.Insert(deaths[:min(len(deaths), maxDeaths-1)], 0, death)
}

// closesCycle reports whether a letter would come back to a queue that it has died in, with
// no consumer having rejected it there or since. A full history counts as a cycle, since
// a longer one would never be noticed.
func closesCycle(deaths []wire.Death, queue string) bool {
	for i := range deaths {
		switch {
		case deaths[i].Reason == wire.DiedRejected:
			return false
		case deaths[i].Queue == queue:
			return true
		}
	}
	return len(deaths) >= maxDeaths
}

// routeBack returns the route that m had before its last death. Its history stays.
func routeBack(m *backlog.Message) schema.Route {
	route := routeOf(m)
	if route.Destination == "" {
		return route
	}
	if deaths := wire.ParseDeaths(route.Deaths); len(deaths) > 0 && len(deaths[0].Keys) > 0 {
		last := &deaths[0]
		route.Destination, route.Key, route.OneKey = last.Destination, last.Keys[0], len(last.Keys) == 1
	}
	return route
}

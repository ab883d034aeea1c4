package home

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A dead letter's route and the history of its deaths are kept in its record, and not in its
// envelope. So the body is not written again, and no sender can forge a history.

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

// deadLetterTargets returns the buffers to which the dead letter m goes, and updates route to
// match. The result is valid until the next call.
func (b *buffer) deadLetterTargets(m *backlog.Message, cause schema.Cause, route *schema.Route) []*buffer {
	h := b.home
	r := &h.deadRouting
	r.begin(h)
	if b.DropDeadLetters {
		return nil
	}
	if b.DeadLetterExchange == "" {
		r.add(h.deadLetterQueue(b.DeadLetters))
		// Queues may name each other as dead-letter queues, in a cycle. A history is needed to
		// break the cycle only if a message could go round it with no pause.
		if route.Destination == "" && cause != schema.Overflowed && (cause != schema.Expired || b.MaxAge >= 0) {
			return r.targets
		}
	}

	letter := b.letterOf(m)
	deaths := b.withDeath(wire.ParseDeaths(route.Deaths), cause, &letter)
	route.Destination, route.Key = letter.destination, cutKey(letter.message.RoutingKey)
	route.Deaths = wire.FormatDeaths(deaths)
	if b.DeadLetterExchange != "" {
		showDeaths(&letter.message, deaths, route.Deaths)
		b.routeByExchange(&letter, route)
	}
	return slices.DeleteFunc(r.targets, func(t *buffer) bool { return closesCycle(deaths, t.Name) })
}

// letterOf returns m with the destination and the routing keys that brought it to b. If m was
// sent to a queue or a topic with no key, the name of that destination is the key.
func (b *buffer) letterOf(m *backlog.Message) (letter incoming) {
	letter.message = b.backlog.Decode(m)
	letter.destination, letter.key = letter.message.Destination, letter.message.RoutingKey
	letter.furtherKeys = wire.KeysOf(&letter.message)
	if routeOf(m).Destination == "" { // the destination and keys are still as the sender wrote them
		clean, _ := wire.CleanTarget(letter.destination) // as when it was admitted
		letter.destination = cmp.Or(clean, b.destination)
		if letter.message.Property(wire.AMQPProperty).Type() == codec.TypeMissing {
			letter.key, _ = wire.CleanKey(letter.key) // a key that cannot be cleaned stays as it is
		}
	}
	if prefix, name := wire.Split(letter.destination); letter.key == "" && prefix != wire.ExchangePrefix {
		letter.key = name
	}
	letter.key = cutKey(letter.key)
	return letter
}

// cutKey shortens a routing key so that it fits in a record. The key of a message that was sent
// straight to a queue has never been checked, and may have any length.
func cutKey(key string) string {
	if len(key) <= wire.MaxExactKey {
		return key
	}
	return strings.ToValidUTF8(key[:wire.MaxExactKey], "")
}

// showDeaths adds to m its history of deaths, and the headers in which RabbitMQ summarizes that
// history, so that a headers exchange can match on them. These properties are not stored.
func showDeaths(m *codec.Message, deaths []wire.Death, text string) {
	m.SetProperty(wire.DeathsProperty, codec.StringValue(text))
	show := func(headers string, d *wire.Death) {
		prefix, exchange := wire.Split(d.Destination)
		switch prefix {
		case wire.QueuePrefix:
			exchange = ""
		case wire.TopicPrefix:
			exchange = wire.TopicsExchange
		}
		m.SetProperty(headers+"exchange", codec.StringValue(exchange))
		m.SetProperty(headers+"queue", codec.StringValue(d.Queue))
		m.SetProperty(headers+"reason", codec.StringValue(d.Reason))
	}
	show(wire.FirstDeathHeaders, &deaths[wire.FirstDeath(deaths)])
	show(wire.LastDeathHeaders, &deaths[0])
}

// deadLetterQueue returns the named queue, and creates it if it does not exist.
func (h *Home) deadLetterQueue(name string) *queue {
	if q := h.queues[name]; q != nil {
		return q
	}
	return h.createQueue(h.main, schema.Definition{Queue: wire.Queue{Name: name, MaxDeliveries: -1}, Implicit: true})
}

// routeByExchange routes a dead letter through b's dead-letter exchange, if the exchange
// exists.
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
		h.deadRouting.through(h, h.exchanges[b.DeadLetterExchange], letter)
	}
}

// withDeath returns deaths with the letter's death in b at the front. A second death in the
// same queue for the same reason only raises the count of the first.
func (b *buffer) withDeath(deaths []wire.Death, cause schema.Cause, letter *incoming) []wire.Death {
	death := wire.Death{
		Queue: b.Name, Reason: causeWords[cause], Time: b.home.now.Time(), First: len(deaths) == 0,
		Destination: letter.destination, Keys: []string{letter.key},
	}
	for _, key := range letter.furtherKeys[:min(len(letter.furtherKeys), wire.MaxDeathKeys-1)] {
		death.Keys = append(death.Keys, cutKey(key))
	}
	if i := slices.IndexFunc(deaths, func(d wire.Death) bool { return d.Queue == death.Queue && d.Reason == death.Reason }); i >= 0 {
		death = deaths[i]
		deaths = slices.Delete(deaths, i, i+1)
	}
	death.Count++
	return slices.Insert(deaths[:min(len(deaths), wire.MaxDeaths-1)], 0, death)
}

// closesCycle reports whether a dead letter would return to a queue in which it has died, with
// no consumer having rejected it there or since. A history of the greatest length counts as a
// cycle, since a longer cycle would never be noticed.
func closesCycle(deaths []wire.Death, queue string) bool {
	for i := range deaths {
		switch {
		case deaths[i].Reason == wire.DiedRejected:
			return false
		case deaths[i].Queue == queue:
			return true
		}
	}
	return len(deaths) >= wire.MaxDeaths
}

// routeBack returns the route that m had before its last death, with the history unchanged.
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

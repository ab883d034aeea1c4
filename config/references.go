package config

import (
	"maps"
	"slices"

	"github.com/skeinmq/skein/internal/wellknown"
	"github.com/skeinmq/skein/jms"
)

// checkReferences finds each resource that d refers to and that is not in all, and each
// setting that needs a directory if the node has none.
func (d *document) checkReferences(all jms.Resources, hasDir bool) (errs []error) {
	stored := func(at place, s storage) {
		if jms.Storage(s) == jms.Durable && !hasDir {
			errs = append(errs, at.key("storage").errorf("durable needs a directory: give dir in [node]"))
		}
	}
	topics := slices.Sorted(maps.Keys(all.Topics))
	topic := func(at place, pattern name) {
		overlaps := func(declared string) bool { return jms.Topic(declared).Overlaps(jms.Topic(string(pattern))) }
		if _, exact := all.Topics[string(pattern)]; pattern != "" && !exact && !slices.ContainsFunc(topics, overlaps) {
			errs = need(errs, at.key("topic"), all.Topics, pattern)
		}
	}
	for _, sections := range []map[name]queueSection{d.Queues, d.Topics} {
		for _, q := range sections {
			stored(q.place, q.Storage)
			if q.DeadLetterExchange == wellknown.DefaultExchange {
				errs = need(errs, q.key("dead_letter_key"), all.Queues, name(q.DeadLetterKey))
			} else {
				errs = need(errs, q.key("dead_letter_exchange"), all.Exchanges, q.DeadLetterExchange)
			}
		}
	}
	for _, e := range d.Exchanges {
		stored(e.place, e.Storage)
		errs = need(errs, e.key("alternate"), all.Exchanges, e.Alternate)
	}
	for _, s := range d.Subscriptions {
		topic(s.place, s.Topic)
		if !hasDir {
			errs = append(errs, s.errorf("a durable subscription needs a directory: give dir in [node]"))
		}
	}
	for _, b := range d.allBindings() {
		errs = need(errs, b.key("queue"), all.Queues, b.queue)
		errs = need(errs, b.key("exchange"), all.Exchanges, b.Exchange)
		errs = need(errs, b.key("to_exchange"), all.Exchanges, b.toExchange)
		topic(b.place, b.Topic)
	}
	return errs
}

// need appends a mistake to errs if n is not empty and not declared.
func need[T any](errs []error, at place, declared map[string]T, n name) []error {
	if _, ok := declared[string(n)]; ok || n == "" {
		return errs
	}
	advice := ""
	if len(errs) < maxMistakes { // each suggestion reads every name
		advice = suggest(string(n), slices.Sorted(maps.Keys(declared)))
	}
	return append(errs, at.errorf("%q is not declared%s", n, advice))
}

// checkRoutes finds the destinations that bridges name and that are not in all. It is for a
// node that has no links, and so can have no other home.
func (d *document) checkRoutes(all jms.Resources) (errs []error) {
	check := func(at place, to destination) {
		switch to := jms.Destination(to); {
		case to.IsTopic():
			if !slices.ContainsFunc(slices.Collect(maps.Keys(all.Topics)), func(t string) bool { return jms.Topic(t).Overlaps(to) }) {
				errs = need(errs, at, all.Topics, name(to.Name()))
			}
		case to == jms.Exchange(to.Name()):
			errs = need(errs, at, all.Exchanges, name(to.Name()))
		case to.Name() != wellknown.DeadLetters:
			errs = need(errs, at, all.Queues, name(to.Name()))
		}
	}
	for _, b := range d.Bridges {
		for _, r := range b.Out {
			check(r.key("from"), r.From)
		}
		for _, r := range b.In {
			check(r.key("to"), r.To)
			if to := jms.Destination(r.To); to == jms.Exchange(to.Name()) && all.Exchanges[to.Name()].Internal {
				errs = append(errs, r.key("to").errorf("%q is internal, so it would refuse the bridge's messages", to.Name()))
			}
		}
	}
	return errs
}

// addStandardExchanges declares each standard exchange that r refers to. An AMQP listener
// declares them too, but only when its first client comes.
func addStandardExchanges(r jms.Resources) {
	var named []string
	for _, b := range r.Bindings {
		named = append(named, b.Exchange, b.ToExchange)
	}
	for _, e := range r.Exchanges {
		named = append(named, e.Alternate)
	}
	for _, queues := range []map[string]jms.QueueConfig{r.Queues, r.Topics} {
		for _, q := range queues {
			named = append(named, q.DeadLetterExchange)
		}
	}
	standard := wellknown.StandardExchanges()
	for _, name := range named {
		if _, declared := r.Exchanges[name]; !declared && standard[name] != "" {
			r.Exchanges[name] = jms.ExchangeConfig{Kind: jms.ExchangeKind(standard[name])}
		}
	}
}

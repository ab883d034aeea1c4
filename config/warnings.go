package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/jms"
)

// Warnings returns a warning for each value in f that is valid but probably a mistake, such
// as a path with $HOME in it. Each of the first 20 is an [*Error], in the file's order.
// Warnings needs no key file, though it reads any lists of keys and users that exist.
// [File.Open] logs the warnings.
func (f *File) Warnings(o Options) []error {
	d, all := &f.doc, f.merged(&o)
	declared := declaredNames{slices.Sorted(maps.Keys(all.Queues)), slices.Sorted(maps.Keys(all.Topics)), slices.Sorted(maps.Keys(all.Exchanges))}
	return firstInOrder(slices.Concat(
		f.textWarnings, d.resourceWarnings(&declared), d.bindingWarnings(all.Exchanges), d.referenceWarnings(&declared),
		d.originWarnings(), d.accessWarnings(&o, f.Plan(o), &declared), d.senderWarnings(&o, f.Plan(o)),
		d.replicaSetWarnings(&o, f.Plan(o)),
	))
}

// textWarning checks one string by itself, as it was written. to points to the value that
// the string was decoded into.
func textWarning(at place, text string, to any) error {
	switch to.(type) {
	case *filePath:
		return lint.Path(text)
	case *bindEndpoint, *dialEndpoint, *replicaEndpoint, *rulePeer:
		return lint.Endpoint(text)
	case *publicKey, *ruleUser, *namePattern: // Z85 and regular expressions have $ and braces
		return nil
	}
	switch {
	case strings.HasSuffix(at.path, ".selector"):
		return lint.Selector(text)
	case strings.HasSuffix(at.path, ".status"):
		return lint.Placeholder(text)
	}
	return lint.Variable(text)
}

// declaredNames are those of a node's destinations, in order.
type declaredNames struct{ queues, topics, exchanges []string }

// typo warns of a destination whose name is close to a declared name. The destination
// itself need not be declared at this node.
func (n *declaredNames) typo(d jms.Destination) error {
	switch {
	case d == jms.Queue(d.Name()):
		return lint.Typo(d.Name(), n.queues)
	case d == jms.Exchange(d.Name()):
		return lint.Typo(d.Name(), n.exchanges)
	case slices.ContainsFunc(n.topics, func(t string) bool { return jms.Topic(t).Overlaps(d) }):
		return nil
	}
	return lint.Typo(d.Name(), n.topics)
}

func (d *document) resourceWarnings(declared *declaredNames) (warnings []error) {
	lintQueue := func(as jms.Destination, q queueSection) {
		deadLetters := lint.DeadLetters(as, q.config(), declared.queues)
		if _, own := d.Queues[q.DeadLetters]; !own {
			// A stored queue named "none" may exist only because this very key once made
			// it, so it must not silence the warning.
			deadLetters = cmp.Or(lint.Off("a queue", string(q.DeadLetters)), deadLetters)
		}
		warnings = append(warnings,
			q.wrap(lint.Destination(as)), q.key("dead_letters").wrap(deadLetters), q.key("retry_delay").wrap(lint.RetryDelay(q.config())),
			q.key("time_to_live").wrap(lint.TimeToLive(q.config())), q.key("dedup_window").wrap(lint.DedupWindow(q.config())),
			q.key("max_length").wrap(lint.ZeroLimit(q.MaxLength)), q.key("max_length_bytes").wrap(lint.ZeroLimit(q.MaxLengthBytes)),
			q.key("max_age").wrap(lint.ZeroLimit(q.MaxAge)), q.key("overflow").wrap(lint.Overflow(q.config())),
			q.key("dead_letter_exchange").wrap(lint.DeadLetterExchange(q.config(), declared.exchanges)),
			q.key("dead_letter_key").wrap(lint.DeadLetterKey(q.config(), declared.queues)))
	}
	for n, q := range d.Queues {
		lintQueue(jms.Queue(string(n)), q)
	}
	for n, t := range d.Topics {
		lintQueue(jms.Topic(string(n)), t)
	}
	for n, e := range d.Exchanges {
		warnings = append(warnings, e.wrap(lint.Destination(jms.Exchange(string(n)))))
	}
	for _, s := range d.Subscriptions {
		warnings = append(warnings,
			s.key("topic").wrap(lint.Destination(jms.Topic(string(s.Topic)))), s.key("client_id").wrap(lint.Off("a client", string(s.ClientID))))
	}
	return warnings
}

func (d *document) bindingWarnings(exchanges map[string]jms.ExchangeConfig) (warnings []error) {
	for _, b := range d.allBindings() {
		exchange, known := exchanges[string(b.Exchange)]
		if own, declared := d.Exchanges[b.Exchange]; declared {
			exchange = own.config()
		}
		// If the file writes out an empty key, its author meant it.
		if known && (b.Key != "" || !b.has("key")) {
			warnings = append(warnings, b.key("key").wrap(lint.BindingKey(cmp.Or(exchange.Kind, jms.DirectExchange), string(b.Key))))
		}
		warnings = append(warnings,
			b.key("topic").wrap(lint.Destination(jms.Topic(string(b.Topic)))), b.key("match").wrap(lint.Conditions(b.binding())))
	}
	return warnings
}

// referenceWarnings checks the logical names and the bridges' routes.
func (d *document) referenceWarnings(declared *declaredNames) (warnings []error) {
	lintDestination := func(at place, to destination) {
		warnings = append(warnings, at.wrap(cmp.Or(lint.Destination(jms.Destination(to)), declared.typo(jms.Destination(to)))))
	}
	for n, to := range d.Names {
		lintDestination(d.key("names").key(string(n)), to)
	}
	for _, b := range d.Bridges {
		for _, r := range b.Out {
			lintDestination(r.key("from"), r.From)
			warnings = append(warnings, r.key("key").wrap(lint.RoutingKey(r.Key)), r.key("subscription").wrap(lint.Off("a subscription", r.Subscription)))
		}
		for _, r := range b.In {
			lintDestination(r.key("to"), r.To)
			warnings = append(warnings, r.key("subscription").wrap(lint.Off("a subscription", r.Subscription)))
		}
	}
	return warnings
}

func (d *document) originWarnings() (warnings []error) {
	lintOrigins := func(section place, origins []string) {
		for i, origin := range origins {
			warnings = append(warnings, section.key("origins").item(i).wrap(lint.Origin(origin)))
		}
	}
	lintOrigins(d.Server.place, d.Server.Origins)
	if d.Stomp != nil {
		lintOrigins(d.Stomp.place, d.Stomp.Origins)
	}
	for _, s := range d.Sockets {
		lintOrigins(s.Security.place, s.Security.Origins)
	}
	return warnings
}

package lint

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/wellknown"
	"github.com/skeinmq/skein/jms"
)

// ErrNoQueue is wrapped in a warning that holds only if the caller knows all the node's
// queues.
var ErrNoQueue = errors.New("is not a declared queue")

// DeadLetters checks the dead-letter queue of a queue or a topic, given the
// names of the queues that are declared.
func DeadLetters(of jms.Destination, cfg jms.QueueConfig, queues []string) error {
	name := cfg.DeadLetters
	switch {
	case name == "" || name == wellknown.DeadLetters:
		return nil
	case of == jms.Queue(name) && cfg.MaxDeliveries >= 0:
		return errors.New("a queue that is its own dead-letter queue redelivers a failing message for ever: name another queue")
	case slices.Contains(queues, name):
		return nil
	}
	// A name that is derived from the queue's own name is no typo.
	misspelt := cmp.Or(typo(name, queues, of.Name()), Typo(name, []string{wellknown.DeadLetters}))
	return cmp.Or(Off("a queue", name), Destination(jms.Queue(name)), misspelt,
		fmt.Errorf("%.80q %w, so the first dead letter would make it: declare it, or correct the name", name, ErrNoQueue))
}

// TimeToLive warns of a time to live that leaves no time for the retries that cfg asks for.
func TimeToLive(cfg jms.QueueConfig) error {
	if cfg.TimeToLive > 0 && cfg.TimeToLive <= cfg.RetryDelay {
		return fmt.Errorf("a rejected message expires after %v, before its retry after %v: lengthen the first, or shorten the second", cfg.TimeToLive, cfg.RetryDelay)
	}
	return nil
}

// DedupWindow warns of a dedup window that is too short to be of use, such as 10ms typed
// for 10m.
func DedupWindow(cfg jms.QueueConfig) error {
	if cfg.DedupWindow > 0 && cfg.DedupWindow < time.Second {
		return fmt.Errorf("an id is forgotten after %v, before a sender that has failed can send again: write a longer time, such as 10m", cfg.DedupWindow)
	}
	return nil
}

// RetryDelay warns of back-off settings that have no effect because there is no first
// delay.
func RetryDelay(cfg jms.QueueConfig) error {
	if cfg.RetryDelay < 0 && (cfg.RetryBackoff > 1 || cfg.MaxRetryDelay > 0) {
		return errors.New("with no first pause there is none later, whatever the back-off and the longest pause: give a duration, or leave those out")
	}
	return nil
}

// BindingKey checks a binding's key for an exchange of the given kind, which is empty if it
// is not known.
func BindingKey(kind jms.ExchangeKind, key string) error {
	switch {
	case kind == jms.DirectExchange && hasWildcard(key):
		return fmt.Errorf("%.80q matches only itself, since the exchange is direct: wildcards need an exchange of the kind topic", key)
	case kind == jms.TopicExchange && key == "":
		return errors.New(`with no key, a topic exchange binds only the messages that have none: write "#" for all`)
	case kind == jms.TopicExchange:
		return cmp.Or(pattern(key), List(key))
	case (kind == jms.FanoutExchange || kind == jms.HeadersExchange) && key != "":
		return fmt.Errorf("%.80q is ignored, since the exchange is %s: a key needs a direct or a topic exchange", key, kind)
	}
	return nil
}

// RoutingKey checks the key that messages are sent with.
func RoutingKey(key string) error {
	if hasWildcard(key) {
		return fmt.Errorf("%.80q is sent as it stands, since only a binding's key has wildcards: write one key in full", key)
	}
	return nil
}

var jmsHeader = regexp.MustCompile(`^JMS[A-Z][a-z]`)

// Conditions checks the conditions of a binding to a headers exchange.
func Conditions(b jms.Binding) error {
	values := map[string]codec.Value{}
	for _, c := range b.Match {
		value, _ := c.Value.Any()
		text, _ := value.(string)
		earlier, repeated := values[c.Property]
		switch {
		case strings.EqualFold(c.Property, "x-match"):
			return errors.New(`"x-match" is a property like any other here: all conditions must hold, unless the binding has "any"`)
		case jmsHeader.MatchString(c.Property):
			return fmt.Errorf("%q is a header, and an exchange reads only properties: use a selector", c.Property)
		case text == "*":
			return fmt.Errorf(`the value "*" of %q matches only itself: give no value, to need only that the property is there`, c.Property)
		case value == nil:
		case repeated && earlier != c.Value && !b.Any:
			return fmt.Errorf(`no message matches, since %q cannot have two values: add "any"`, c.Property)
		default:
			values[c.Property] = c.Value
		}
		if err := Placeholder(text); err != nil {
			return err
		}
	}
	return nil
}

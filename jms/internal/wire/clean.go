package wire

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/skeinmq/skein/codec/selector"
)

// A Guard reports whether an action on a destination is allowed.
type Guard func(action Action, destination string) error

// Clean puts the names in r in their canonical form, checks all that can be checked without a
// home, and asks allow about each destination that r touches. A binding, a place for dead
// letters and an alternate exchange each pass on the messages of their source, so they need
// the right to consume from that source.
func (r *Resources) Clean(allow Guard) error {
	type need struct {
		action      Action
		destination string
	}
	var needs []need
	seen := map[string]bool{}
	declare := func(prefix, name string, fault error) error {
		if fault != nil {
			return Invalid.Errorf("%s%.80s: %v", prefix, name, fault)
		}
		if seen[prefix+name] {
			return Invalid.Errorf("%s%s is declared twice", prefix, name)
		}
		seen[prefix+name], needs = true, append(needs, need{MayDeclare, prefix + name})
		return nil
	}
	for i, queues := range [][]Queue{r.Queues, r.Topics} {
		prefix := [...]string{QueuePrefix, TopicPrefix}[i]
		for i := range queues {
			q := &queues[i]
			fault := q.clean(prefix)
			if err := declare(prefix, q.Name, fault); err != nil {
				return err
			}
			if target := q.deadLetterTarget(); target != "" {
				needs = append(needs, need{MayDeclare, target}, need{MayConsume, prefix + q.Name})
			}
		}
	}
	for i := range r.Exchanges {
		e := &r.Exchanges[i]
		fault := e.clean()
		if err := declare(ExchangePrefix, e.Name, fault); err != nil {
			return err
		}
		if e.Alternate != "" {
			needs = append(needs, need{MayDeclare, ExchangePrefix + e.Alternate}, need{MayConsume, ExchangePrefix + e.Name})
		}
	}
	for i := range r.Subscriptions {
		s := &r.Subscriptions[i]
		if err := s.cleanDeclared(); err != nil {
			return Invalid.Errorf("subscription %.80q: %v", s.Name, err)
		}
		needs = append(needs, need{MayDeclare, TopicPrefix + s.Topic})
	}
	for i := range r.Bindings {
		b := &r.Bindings[i]
		if err := b.clean(); err != nil {
			return Invalid.Errorf("%s: %v", b.Label(), err)
		}
		needs = append(needs, need{MayDeclare, b.Target()}, need{MayDeclare, b.Source()}, need{MayConsume, b.Source()})
	}
	for _, n := range needs {
		if err := allow(n.action, n.destination); err != nil {
			return err
		}
	}
	return nil
}

func checkStorage(storage string) error {
	if storage != "" && storage != Durable && storage != Transient {
		return fmt.Errorf("storage %.40q: write %s or %s", storage, Durable, Transient)
	}
	return nil
}

// CleanOwn is CleanName for a name that a user chooses.
func CleanOwn(name string) (string, error) {
	clean, err := CleanName(name)
	switch {
	case err != nil:
		return name, err
	case strings.HasPrefix(clean, Reserved):
		return name, fmt.Errorf("names that start with %s are the node's own", Reserved)
	case hasKind(clean):
		return name, Invalid.Errorf("write the bare name, without its kind")
	}
	return clean, nil
}

func (q *Queue) clean(prefix string) (err error) {
	if _, temporary := ParseTemporary(prefix + q.Name); !temporary {
		if q.Name, err = CleanOwn(q.Name); err != nil {
			return err
		}
	}
	if err := cmp.Or(q.cleanDeadLetters(), q.checkBounds(prefix)); err != nil {
		return err
	}
	switch badTimeout := CheckAckTimeout(q.AckTimeout); {
	case q.MaxMessages < 0 || q.MaxBytes < 0:
		return Invalid.Errorf("a limit on messages or bytes cannot be negative")
	case q.TimeToLive < 0 || q.TimeToLive > MaxDelay || q.DedupWindow < 0 || q.DedupWindow > MaxDelay:
		return Invalid.Errorf("a time to live or a dedup window cannot be negative, or over 100 years")
	case q.DedupWindow > 0 && q.DedupWindow < 10:
		return Invalid.Errorf("a dedup window is at least 10 ms")
	case badTimeout != nil:
		return badTimeout
	case q.RetryBackoff != 0 && q.RetryBackoff < 1 || math.IsNaN(q.RetryBackoff):
		return fmt.Errorf("the retry back-off is %v, and must be at least 1", q.RetryBackoff)
	case q.MaxRetryDelay < 0 || q.MaxRetryDelay > MaxDelay || q.MaxRetryDelay != 0 && q.MaxRetryDelay < q.RetryDelay:
		return Invalid.Errorf("the longest retry delay must be at least the first")
	case prefix == TopicPrefix && (q.Exclusive || q.AutoDelete):
		return Invalid.Errorf("only a queue can be exclusive, or deleted with its last consumer")
	}
	return checkStorage(q.Storage)
}

// Clean puts the names of s in their canonical form, and checks its kind.
func (s *Subscription) Clean() (err error) {
	switch named := s.Durable || s.Shared; {
	case s.Shared && s.NoLocal:
		return Invalid.Errorf("a shared subscription cannot be no-local")
	case !named && (s.Name != "" || s.ClientID != ""):
		return Invalid.Errorf("a subscription with a name must be durable or shared")
	case !named:
		return nil
	}
	if s.Name, err = CleanName(s.Name); err != nil {
		return fmt.Errorf("a durable or shared subscription needs a name: %w", err)
	}
	if s.ClientID != "" {
		if s.ClientID, err = CleanName(s.ClientID); err != nil {
			return fmt.Errorf("client id: %w", err)
		}
	}
	return nil
}

func (s *Subscription) cleanDeclared() (err error) {
	s.Durable, s.Selector = true, strings.TrimSpace(s.Selector)
	if s.Topic, err = CleanOwn(s.Topic); err != nil {
		return fmt.Errorf("its topic: %w", err)
	}
	if _, err := selector.Parse(s.Selector); err != nil {
		return err
	}
	return s.Clean()
}

// CheckAckTimeout refuses a timeout so short that its unit must have been left out.
func CheckAckTimeout(timeout Millis) error {
	if timeout > 0 && timeout < 10 {
		return Invalid.Errorf("an acknowledgement timeout is at least 10 ms")
	}
	return nil
}

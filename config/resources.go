package config

import (
	"errors"
	"reflect"
	"time"

	"github.com/skeinmq/skein/internal/quantity"
	"github.com/skeinmq/skein/jms"
)

// Resources returns the queues, topics, subscriptions, exchanges and bindings
// that f declares, with their names in the form that nodes compare.
func (f *File) Resources() jms.Resources {
	r := jms.Resources{Queues: queueConfigs(f.doc.Queues), Topics: queueConfigs(f.doc.Topics), Exchanges: map[string]jms.ExchangeConfig{}}
	for _, s := range f.doc.Subscriptions {
		r.Subscriptions = append(r.Subscriptions, s.subscription())
	}
	for n, e := range f.doc.Exchanges {
		r.Exchanges[string(n)] = e.config()
	}
	for _, b := range f.doc.allBindings() {
		r.Bindings = append(r.Bindings, b.binding())
	}
	return r
}

type storage string

func (s *storage) UnmarshalText(text []byte) error {
	return keyword(s, text, string(jms.Durable), string(jms.Transient))
}

type queueOverflow string

func (o *queueOverflow) UnmarshalText(text []byte) error {
	return keyword(o, []byte(quantity.Hyphenated(string(text))), texts([]jms.Overflow{jms.DropOldest, jms.RejectNew, jms.DeadLetterNew})...)
}

// A queueSection has the settings of a queue or a topic.
type queueSection struct {
	place
	Storage       storage        `toml:"storage"`
	Exclusive     bool           `toml:"exclusive"`
	AutoDelete    bool           `toml:"auto_delete"`
	MaxMessages   count          `toml:"max_messages"`
	MaxBytes      size           `toml:"max_bytes"`
	DropWhenFull  bool           `toml:"drop_when_full"`
	AckTimeout    durationOrNone `toml:"ack_timeout"`
	MaxDeliveries countOrNone    `toml:"max_deliveries"`
	RetryDelay    durationOrNone `toml:"retry_delay"`
	RetryBackoff  factor         `toml:"retry_backoff"`
	MaxRetryDelay duration       `toml:"max_retry_delay"`
	DeadLetters   name           `toml:"dead_letters" kind:"queue"`
	KeepExpired   bool           `toml:"keep_expired"`
	TimeToLive    durationOrNone `toml:"time_to_live"`
	DedupWindow   durationOrNone `toml:"dedup_window"`
	Ordered       bool           `toml:"ordered"`

	MaxLength          countLimit     `toml:"max_length"`
	MaxLengthBytes     sizeLimit      `toml:"max_length_bytes"`
	Overflow           queueOverflow  `toml:"overflow"`
	MaxAge             durationLimit  `toml:"max_age"`
	MaxPriority        maxPriority    `toml:"max_priority"`
	DeleteUnusedAfter  durationOrNone `toml:"delete_unused_after"`
	SingleActive       bool           `toml:"single_active"`
	DeadLetterExchange name           `toml:"dead_letter_exchange" kind:"exchange"`
	DeadLetterKey      string         `toml:"dead_letter_key"`
	DropDeadLetters    bool           `toml:"drop_dead_letters"`
}

func (q *queueSection) config() jms.QueueConfig {
	return jms.QueueConfig{
		Storage: jms.Storage(q.Storage), Exclusive: q.Exclusive, AutoDelete: q.AutoDelete,
		MaxMessages: int64(q.MaxMessages), MaxBytes: int64(q.MaxBytes), DropWhenFull: q.DropWhenFull,
		AckTimeout: time.Duration(q.AckTimeout), MaxDeliveries: int(q.MaxDeliveries),
		RetryDelay: time.Duration(q.RetryDelay), RetryBackoff: float64(q.RetryBackoff), MaxRetryDelay: time.Duration(q.MaxRetryDelay),
		DeadLetters: string(q.DeadLetters), KeepExpired: q.KeepExpired,
		TimeToLive: q.TimeToLive.OrZero(), DedupWindow: q.DedupWindow.OrZero(), Ordered: q.Ordered,
		MaxLength: int64(q.MaxLength), MaxLengthBytes: int64(q.MaxLengthBytes), Overflow: jms.Overflow(q.Overflow),
		MaxAge: time.Duration(q.MaxAge), MaxPriority: int(q.MaxPriority), DeleteUnusedAfter: q.DeleteUnusedAfter.OrZero(), SingleActive: q.SingleActive,
		DeadLetterExchange: string(q.DeadLetterExchange), DeadLetterKey: q.DeadLetterKey, DropDeadLetters: q.DropDeadLetters,
	}
}

func queueConfigs(sections map[name]queueSection) map[string]jms.QueueConfig {
	configs := map[string]jms.QueueConfig{}
	for n, q := range sections {
		configs[string(n)] = q.config()
	}
	return configs
}

type subscriptionSection struct {
	place
	Name     name   `toml:"name,required"`
	Topic    name   `toml:"topic,required" kind:"topic"`
	ClientID name   `toml:"client_id"`
	Selector string `toml:"selector,empty"`
	Shared   bool   `toml:"shared"`
	NoLocal  bool   `toml:"no_local"`
}

func (s *subscriptionSection) subscription() jms.Subscription {
	return jms.Subscription{
		Name: string(s.Name), ClientID: string(s.ClientID), Topic: string(s.Topic),
		Selector: s.Selector, Shared: s.Shared, NoLocal: s.NoLocal,
	}
}

func (s *subscriptionSection) check() error {
	return checkSection(s.place, *s, func(s subscriptionSection) jms.Resources {
		return jms.Resources{Subscriptions: []jms.Subscription{s.subscription()}}
	})
}

// checkResources finds the mistakes that need a resource's name, or two resources.
func (d *document) checkResources() error {
	var errs []error
	for n, q := range d.Queues {
		errs = append(errs, checkSection(q.place, q, func(q queueSection) jms.Resources {
			return jms.Resources{Queues: queueConfigs(map[name]queueSection{n: q})}
		}))
	}
	for n, t := range d.Topics {
		errs = append(errs, checkSection(t.place, t, func(t queueSection) jms.Resources {
			return jms.Resources{Topics: queueConfigs(map[name]queueSection{n: t})}
		}))
	}
	for n, e := range d.Exchanges {
		errs = append(errs, checkSection(e.place, e, func(e exchangeSection) jms.Resources {
			return jms.Resources{Exchanges: map[string]jms.ExchangeConfig{string(n): e.config()}}
		}))
	}
	lines := map[[2]name]int{}
	for _, s := range d.Subscriptions {
		id := [2]name{s.ClientID, s.Name}
		if line, twice := lines[id]; twice {
			errs = append(errs, s.key("name").errorf("line %d has the same name", line))
		}
		lines[id] = s.key("name").spot.line
	}
	for _, b := range d.allBindings() {
		if e, declared := d.Exchanges[b.Exchange]; declared {
			errs = append(errs, b.suits(e.config().Kind))
		}
	}
	return errors.Join(errs...)
}

// checkSection checks one section by the node's own rules, after resources has turned the
// section into resources. The node's errors do not name a key, so checkSection blames the
// last key whose removal makes the error go away.
func checkSection[S any](at place, section S, resources func(S) jms.Resources) error {
	check := func(s S) error {
		r := resources(s)
		return r.Check()
	}
	err := check(section)
	if err == nil {
		return nil
	}
	culprit := at
	for key, field := range keyFields(reflect.TypeFor[S]()) {
		if at.has(key) {
			without := section
			reflect.ValueOf(&without).Elem().FieldByIndex(field.Index).SetZero()
			if check(without) == nil {
				culprit = at.key(key)
			}
		}
	}
	return culprit.wrap(err)
}

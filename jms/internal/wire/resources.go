package wire

import (
	"fmt"
	"slices"
	"time"
)

// Millis is a length of time, or a time since the Unix epoch, in milliseconds.
// Zero means none.
type Millis int64

// MaxDelay bounds every length of time, so that sums cannot overflow.
const MaxDelay Millis = 100 * 365 * 24 * 3600 * 1000

// At returns t as Millis.
func At(t time.Time) Millis {
	if t.IsZero() {
		return 0
	}
	return Millis(t.UnixMilli())
}

// For returns d as Millis, rounded away from zero.
func For(d time.Duration) Millis {
	m := Millis(d / time.Millisecond)
	switch rest := d % time.Millisecond; {
	case rest > 0:
		m++
	case rest < 0:
		m--
	}
	return min(m, MaxDelay)
}

// Time is the inverse of At.
func (m Millis) Time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m)).UTC()
}

// Duration is the inverse of For.
func (m Millis) Duration() time.Duration {
	return time.Duration(max(-MaxDelay, min(m, MaxDelay))) * time.Millisecond
}

// Earliest returns the earlier of two times. A zero time counts as no time.
func Earliest(a, b Millis) Millis {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// Resources are definitions: either those to declare, or those that a home has.
type Resources struct {
	Queues        []Queue        `msgpack:"queues,omitempty"`
	Topics        []Queue        `msgpack:"topics,omitempty"`
	Subscriptions []Subscription `msgpack:"subscriptions,omitempty"`
	Exchanges     []Exchange     `msgpack:"exchanges,omitempty"`
	Bindings      []Binding      `msgpack:"bindings,omitempty"`
}

// The values of Storage, which says where a resource is kept. By default a resource is on disk
// if its node has a directory.
const (
	Durable   = "durable"
	Transient = "transient"
)

// A Queue defines a queue, or the queues of a topic's subscriptions. A zero
// field has its default, as jms.QueueConfig describes.
type Queue struct {
	Name          string  `msgpack:"name"`
	Storage       string  `msgpack:"storage,omitempty"`
	Exclusive     bool    `msgpack:"exclusive,omitempty"`
	AutoDelete    bool    `msgpack:"auto_delete,omitempty"`
	MaxMessages   int64   `msgpack:"max_messages,omitempty"`
	MaxBytes      int64   `msgpack:"max_bytes,omitempty"`
	DropWhenFull  bool    `msgpack:"drop_when_full,omitempty"`
	AckTimeout    Millis  `msgpack:"ack_timeout,omitempty"`
	MaxDeliveries int     `msgpack:"max_deliveries,omitempty"`
	RetryDelay    Millis  `msgpack:"retry_delay,omitempty"`
	RetryBackoff  float64 `msgpack:"retry_backoff,omitempty"`
	MaxRetryDelay Millis  `msgpack:"max_retry_delay,omitempty"`
	DeadLetters   string  `msgpack:"dead_letters,omitempty"`
	KeepExpired   bool    `msgpack:"keep_expired,omitempty"`
	TimeToLive    Millis  `msgpack:"time_to_live,omitempty"`
	DedupWindow   Millis  `msgpack:"dedup_window,omitempty"`
	Ordered       bool    `msgpack:"ordered,omitempty"`

	MaxLength          int64  `msgpack:"max_length,omitempty"`
	MaxLengthBytes     int64  `msgpack:"max_length_bytes,omitempty"`
	Overflow           string `msgpack:"overflow,omitempty"`
	MaxAge             Millis `msgpack:"max_age,omitempty"`
	MaxPriority        int    `msgpack:"max_priority,omitempty"`
	DeleteUnusedAfter  Millis `msgpack:"delete_unused_after,omitempty"`
	SingleActive       bool   `msgpack:"single_active,omitempty"`
	DropDeadLetters    bool   `msgpack:"drop_dead_letters,omitempty"`
	DeadLetterExchange string `msgpack:"dead_letter_exchange,omitempty"`
	DeadLetterKey      string `msgpack:"dead_letter_key,omitempty"`
	// EmptyDeadLetterKey gives dead letters the empty routing key. Without it, an empty
	// DeadLetterKey lets them keep their own keys.
	EmptyDeadLetterKey bool `msgpack:"empty_dead_letter_key,omitempty"`

	// Session is set if the queue belongs to one Client's session. Other sessions may only
	// send to the queue, and the queue is deleted when its session ends.
	Session string `msgpack:"session,omitempty"`
	// Arguments is a listener's record of how its client declared the queue. A home stores it,
	// and does not read it.
	Arguments string `msgpack:"arguments,omitempty"`
}

// The values of Overflow, which says what a queue does when it is over its MaxLength.
const (
	DropOldest    = "drop-oldest"
	RejectNew     = "reject-new"
	DeadLetterNew = "dead-letter-new"
)

// Needs returns the features that a home must have to declare r.
func (r *Resources) Needs() (needs []Feature) {
	need := func(f Feature, used bool) {
		if used && !slices.Contains(needs, f) {
			needs = append(needs, f)
		}
	}
	for _, q := range slices.Concat(r.Queues, r.Topics) {
		need(KnowsTimeToLive, q.TimeToLive != 0)
		need(Deduplicates, q.DedupWindow != 0)
		need(OrdersGroups, q.Ordered)
		need(ModelsAMQP, q.MaxLength != 0 || q.MaxLengthBytes != 0 || q.MaxAge != 0 || q.MaxPriority != 0 ||
			q.DeleteUnusedAfter != 0 || q.SingleActive || q.DropDeadLetters || q.DeadLetterExchange != "")
	}
	for _, e := range r.Exchanges {
		need(ModelsAMQP, e.Internal)
	}
	for _, b := range r.Bindings {
		need(ModelsAMQP, b.ToExchange != "" || b.ExactKey)
	}
	return needs
}

// A Subscription names a subscription and says what kind it is. Topic and
// Selector are set where the operation does not carry them.
type Subscription struct {
	ClientID string `msgpack:"client_id,omitempty"`
	Name     string `msgpack:"name,omitempty"`
	Durable  bool   `msgpack:"durable,omitempty"`
	Shared   bool   `msgpack:"shared,omitempty"`
	NoLocal  bool   `msgpack:"no_local,omitempty"`
	Topic    string `msgpack:"topic,omitempty"`
	Selector string `msgpack:"selector,omitempty"`
}

// Settings describes, for an error, all of s but its name.
func (s *Subscription) Settings() string {
	return fmt.Sprintf("topic %q, selector %q, shared %t, no-local %t", s.Topic, s.Selector, s.Shared, s.NoLocal)
}

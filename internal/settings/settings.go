// Package settings describes a resource's settings to people. It uses the keys
// of the node's file, so that an operator learns one set of words.
//
// Of Skein it imports only jms and envelopejson.
package settings

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/skeinmq/skein/internal/envelopejson"
	"github.com/skeinmq/skein/jms"
)

// A List has keys that alternate with their values.
type List envelopejson.Map

// OfQueue returns the settings of a queue or a topic.
func OfQueue(c jms.QueueConfig) List {
	return List{
		"storage", string(c.Storage), "exclusive", c.Exclusive, "auto_delete", c.AutoDelete,
		"max_messages", c.MaxMessages, "max_bytes", c.MaxBytes, "drop_when_full", c.DropWhenFull,
		"ack_timeout", orNone(c.AckTimeout, c.AckTimeout.String()), "max_deliveries", orNone(c.MaxDeliveries, int64(c.MaxDeliveries)),
		"retry_delay", orNone(c.RetryDelay, c.RetryDelay.String()), "retry_backoff", c.RetryBackoff, "max_retry_delay", c.MaxRetryDelay.String(),
		"dead_letters", c.DeadLetters, "keep_expired", c.KeepExpired,
		"time_to_live", orEmpty(c.TimeToLive), "dedup_window", orEmpty(c.DedupWindow), "ordered", c.Ordered,
		"max_length", limit(c.MaxLength), "max_length_bytes", limit(c.MaxLengthBytes), "overflow", string(c.Overflow),
		"max_age", orEmpty(c.MaxAge), "max_priority", limit(int64(c.MaxPriority)),
		"delete_unused_after", orEmpty(c.DeleteUnusedAfter), "single_active", c.SingleActive,
		"dead_letter_exchange", c.DeadLetterExchange, "dead_letter_key", c.DeadLetterKey, "drop_dead_letters", c.DropDeadLetters,
	}
}

// limit returns the value to show for a limit: nil if n is zero, which means unset, and 0
// if n is negative. The result is a uint64, so that List.String does not leave it out as it
// does an int64 zero.
func limit(n int64) envelopejson.Value {
	if n == 0 {
		return nil
	}
	return uint64(max(n, 0))
}

// orEmpty returns the text to show for a duration: "" if d is zero, which means off, and
// "0s" if d is negative.
func orEmpty(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return max(d, 0).String()
}

// orNone returns shown, unless setting is switched off by being negative.
func orNone[N int | time.Duration](setting N, shown envelopejson.Value) envelopejson.Value {
	if setting < 0 {
		return "none"
	}
	return shown
}

// OfExchange returns the settings of an exchange.
func OfExchange(c jms.ExchangeConfig) List {
	return List{"kind", string(c.Kind), "storage", string(c.Storage), "auto_delete", c.AutoDelete, "alternate", c.Alternate, "internal", c.Internal}
}

// OfSubscription returns the settings of a subscription, without the name and
// the client id that identify it.
func OfSubscription(s jms.Subscription) List {
	return List{"topic", s.Topic, "selector", s.Selector, "shared", s.Shared, "no_local", s.NoLocal}
}

// MarshalJSON keeps the order of the keys, and writes values as in an envelope.
func (l List) MarshalJSON() ([]byte, error) {
	return envelopejson.Append(nil, envelopejson.Map(l)), nil
}

// String returns the settings as words, without those that are empty or off.
func (l List) String() string {
	var words []string
	for pair := range slices.Chunk(l, 2) {
		switch key, value := pair[0], pair[1]; value {
		case nil, "", false, int64(0):
		case true:
			words = append(words, fmt.Sprint(key))
		default:
			words = append(words, fmt.Sprintf("%s=%s", key, show(value)))
		}
	}
	return strings.Join(words, " ")
}

func show(value envelopejson.Value) string {
	switch text := fmt.Sprint(value); {
	case value == nil || value == "" || value == int64(0):
		return "unset"
	case strings.ContainsAny(text, ` "=`) || strings.ContainsFunc(text, unicode.IsControl):
		return fmt.Sprintf("%q", text)
	default:
		return text
	}
}

// Changes describes how two lists of the same keys differ, as in
// "max_deliveries from 3 to 10". It is empty if they are the same.
func Changes(before, after List) string {
	var changes []string
	for i := 1; i < len(before); i += 2 {
		if before[i] != after[i] {
			changes = append(changes, fmt.Sprintf("%s from %s to %s", before[i-1], show(before[i]), show(after[i])))
		}
	}
	return strings.Join(changes, ", ")
}

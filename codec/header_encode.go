package codec

import (
	"math"
	"time"
)

// header writes the entries that differ from their defaults, and returns how many there
// were. It has no table or loop, so that an unset header costs one comparison, and a
// constant key a few stores.
func (w *writer) header(m *Message) (entries int) {
	start := w.openMap()
	if m.ID != "" {
		w.key(keyID)
		w.string(m.ID)
	}
	if m.Destination != "" {
		w.key(keyDestination)
		w.string(m.Destination)
	}
	if m.ReplyTo != "" {
		w.key(keyReplyTo)
		w.string(m.ReplyTo)
	}
	if m.Persistent {
		w.key(keyPersistent)
		w.bool(true)
	}
	if m.priority != 0 {
		w.key(keyPriority)
		w.count(int64(m.Priority()), maxPriority)
	}
	if ms := w.millis(keyTimestamp, &m.Timestamp); ms != 0 {
		w.key(keyTimestamp)
		w.int(ms)
	}
	if ms := w.millis(keyExpiration, &m.Expiration); ms != 0 {
		w.key(keyExpiration)
		w.int(ms)
	}
	if ms := w.millis(keyDeliveryTime, &m.DeliveryTime); ms != 0 {
		w.key(keyDeliveryTime)
		w.int(ms)
	}
	if m.CorrelationID != "" {
		w.key(keyCorrelationID)
		w.string(m.CorrelationID)
	}
	if m.Type != "" {
		w.key(keyType)
		w.string(m.Type)
	}
	if m.Redelivered {
		w.key(keyRedelivered)
		w.bool(true)
	}
	if m.DeliveryCount != 0 {
		w.key(keyDeliveryCount)
		w.count(int64(m.DeliveryCount), math.MaxInt)
	}
	if m.RoutingKey != "" {
		w.key(keyRoutingKey)
		w.string(m.RoutingKey)
	}
	if m.Error != "" {
		w.key(keyError)
		w.string(m.Error)
	}
	if m.DeadReason != "" {
		w.key(keyDeadReason)
		w.string(m.DeadReason)
	}
	if m.DeadOrigin != "" {
		w.key(keyDeadOrigin)
		w.string(m.DeadOrigin)
	}
	if m.Timeout != 0 {
		w.key(keyTimeout)
		w.timeout(m.Timeout)
	}
	if m.unknown.entries > 0 {
		w.out = append(w.out, m.unknown.encoded...)
	}
	entries = w.headers + int(m.unknown.entries)
	w.closeMap(start, entries)
	w.lastKey = 0
	return entries
}

// key starts an entry of the header.
func (w *writer) key(key string) {
	w.lastKey = len(w.out)
	w.out = appendWord(w.out, key)
	w.headers++
}

func (w *writer) count(n, limit int64) {
	w.check(checkRange(n, 0, limit))
	w.int(n)
}

// millis returns t in milliseconds since the Unix epoch, or 0 for no time.
func (w *writer) millis(key string, t *time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return w.checkedMillis(key, t)
}

var earliest, latest = time.UnixMilli(math.MinInt64), time.UnixMilli(math.MaxInt64)

func (w *writer) checkedMillis(key string, t *time.Time) int64 {
	const ordinary = 1 << 40 // seconds after the epoch, which need no further check
	if uint64(t.Unix()) >= ordinary && (t.Before(earliest) || t.After(latest)) {
		w.key(key)
		w.check(invalid("the year %d does not fit in 64 bits of milliseconds", t.Year()))
	}
	return t.UnixMilli()
}

func (w *writer) timeout(d time.Duration) {
	if d < 0 {
		w.check(invalid("%s is negative: use 0 for none", d))
	}
	w.int((d - 1).Milliseconds() + 1) // up, since 0 would mean "wait for ever"
}

package released

import (
	"math"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// envelopeLen is the length of [version, header, properties, kind, body].
const envelopeLen = 5

// Marshal returns m's envelope. Equal messages give equal bytes. It refuses
// any message that [Unmarshal] would refuse.
func Marshal(m *Message) ([]byte, error) {
	if m == nil {
		return nil, errNilMessage
	}
	data, err := Append(make([]byte, 0, m.sizeHint()), m)
	if err != nil {
		return nil, err
	}
	return data, nil
}

// Append is like [Marshal], but appends to dst, and does not allocate if dst
// has room. With an error it returns dst at its old length.
func Append(dst []byte, m *Message) ([]byte, error) {
	if m == nil {
		return dst, errNilMessage
	}
	w := newWriter(dst)
	err := w.message(m)
	out := w.finish()
	if err != nil {
		return dst, err
	}
	return out, nil
}

// sizeHint is enough for Marshal to allocate once, for all but odd messages.
func (m *Message) sizeHint() int {
	n := 160 + len(m.ID) + len(m.Destination) + len(m.ReplyTo) + len(m.CorrelationID) + len(m.Type) +
		len(m.RoutingKey) + len(m.Error) + len(m.DeadReason) + len(m.DeadOrigin) +
		len(m.body.text) + len(m.body.data)
	for _, p := range m.properties {
		n += 12 + len(p.name) + len(p.value.data)
	}
	if m.unknown != nil {
		n += len(m.unknown.encoded)
	}
	return n
}

func (w *writer) message(m *Message) error {
	w.arrayHeader(envelopeLen)
	w.int(version)

	entries := w.header(m)
	if w.err != nil {
		return at("header", w.err)
	}
	values := 1 + envelopeLen + 2*entries + 2*len(m.properties) + m.body.nested
	if m.unknown != nil {
		values += m.unknown.nested
	}
	if values > maxValues {
		return errValues
	}

	w.mapHeader(len(m.properties))
	for i := range m.properties {
		p := &m.properties[i]
		w.check(checkProperty(p.value.typ))
		w.string(p.name)
		w.value(p.value)
		if w.err != nil {
			return atProperty(p.name, w.err)
		}
	}

	w.word(kindNames[m.body.kind])
	switch m.body.kind {
	case KindNone:
		w.null()
	case KindText:
		w.string(m.body.text)
	case KindBytes:
		w.bytes(m.body.data)
	default:
		w.out = append(w.out, m.body.data...)
	}
	if w.err != nil {
		return at("body", w.err)
	}
	return m.body.err
}

// header writes the entries that differ from their defaults, and returns how
// many there were.
func (w *writer) header(m *Message) int {
	start := len(w.out)
	w.out = append(w.out, msgpcode.FixedMapLow) // the count goes in once it is known

	h := headerWriter{w: w}
	h.string(keyID, m.ID)
	h.string(keyDestination, m.Destination)
	h.string(keyReplyTo, m.ReplyTo)
	h.flag(keyPersistent, m.Persistent)
	if m.priority != 0 {
		h.count(keyPriority, int64(m.Priority()), maxPriority)
	}
	h.time(keyTimestamp, m.Timestamp)
	h.time(keyExpiration, m.Expiration)
	h.time(keyDeliveryTime, m.DeliveryTime)
	h.string(keyCorrelationID, m.CorrelationID)
	h.string(keyType, m.Type)
	h.flag(keyRedelivered, m.Redelivered)
	if m.DeliveryCount != 0 {
		h.count(keyDeliveryCount, int64(m.DeliveryCount), math.MaxInt)
	}
	h.string(keyRoutingKey, m.RoutingKey)
	h.string(keyError, m.Error)
	h.string(keyDeadReason, m.DeadReason)
	h.string(keyDeadOrigin, m.DeadOrigin)
	h.timeout(m.Timeout)
	if m.unknown != nil {
		w.out = append(w.out, m.unknown.encoded...)
		h.entries += m.unknown.entries
	}

	if h.entries <= maxSmallMap {
		w.out[start] |= byte(h.entries)
		return h.entries
	}
	// The count takes more than the one byte that was left for it.
	end := len(w.out)
	w.mapHeader(h.entries)
	var head [5]byte
	n := copy(head[:], w.out[end:])
	w.out = slices.Replace(w.out[:end], start, start+1, head[:n]...)
	return h.entries
}

// A headerWriter counts the header entries that it writes.
type headerWriter struct {
	w       *writer
	entries int
}

func (h *headerWriter) key(key string) {
	h.entries++
	h.w.word(key)
}

// string is small enough to inline, since most headers are empty.
func (h *headerWriter) string(key, s string) {
	if s != "" {
		h.nonEmpty(key, s)
	}
}

func (h *headerWriter) nonEmpty(key, s string) {
	if h.w.err != nil {
		return
	}
	h.key(key)
	if h.w.string(s); h.w.err != nil {
		h.w.err = at("."+key, h.w.err)
	}
}

func (h *headerWriter) flag(key string, set bool) {
	if set {
		h.key(key)
		h.w.bool(true)
	}
}

func (h *headerWriter) count(key string, n, limit int64) {
	if err := checkRange(n, 0, limit); err != nil {
		h.w.check(at("."+key, err))
	}
	h.key(key)
	h.w.int(n)
}

var earliest, latest = time.UnixMilli(math.MinInt64), time.UnixMilli(math.MaxInt64)

func (h *headerWriter) time(key string, t time.Time) {
	switch {
	case t.IsZero():
	case t.Before(earliest) || t.After(latest):
		h.w.check(at("."+key, invalid("the year %d does not fit in 64 bits of milliseconds", t.Year())))
	case t.UnixMilli() != 0:
		h.key(key)
		h.w.int(t.UnixMilli())
	}
}

func (h *headerWriter) timeout(d time.Duration) {
	switch {
	case d < 0:
		h.w.check(at("."+keyTimeout, invalid("%s is negative: use 0 for none", d)))
	case d > 0:
		h.key(keyTimeout)
		h.w.int((d - 1).Milliseconds() + 1) // up, since 0 would mean "wait for ever"
	}
}

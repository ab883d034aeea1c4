package released

import (
	"math"
	"time"
	"unicode/utf8"
)

// The header's keys.
const (
	keyID            = "id"
	keyDestination   = "destination"
	keyReplyTo       = "reply_to"
	keyPersistent    = "persistent"
	keyPriority      = "priority"
	keyTimestamp     = "timestamp"
	keyExpiration    = "expiration"
	keyDeliveryTime  = "delivery_time"
	keyCorrelationID = "correlation_id"
	keyType          = "type"
	keyRedelivered   = "redelivered"
	keyDeliveryCount = "delivery_count"
	keyRoutingKey    = "routing_key"
	keyError         = "error"
	keyDeadReason    = "dead_reason"
	keyDeadOrigin    = "dead_origin"
	keyTimeout       = "timeout"
)

func (d *decoder) header(m *Message) error {
	entries, err := d.openMap()
	if err != nil {
		return err
	}
	var known uint32
	var unknown keySet
	for range entries {
		start := d.pos
		n, err := d.expect(TypeString)
		if err != nil {
			return err
		}
		name := d.take(n)
		bit, err := d.knownHeader(m, name)
		switch {
		case err != nil:
			return at("."+string(name), err)
		case known&bit != 0:
			return repeated(token{typ: TypeString, data: name})
		case bit != 0:
			known |= bit
			continue
		}

		if unknown == nil {
			unknown, m.unknown = newKeySet(entries), &unknownHeaders{}
		}
		key := token{typ: TypeString, data: name}
		if !unknown.add(d.data, start, key) {
			return repeated(key)
		}
		if !utf8.Valid(name) {
			return errUTF8
		}
		before := d.nested
		if err := d.validate(headerLevel, false); err != nil {
			return atKey(key, err)
		}
		m.unknown.encoded = append(m.unknown.encoded, d.data[start:d.pos]...)
		m.unknown.entries++
		m.unknown.nested += d.nested - before
	}
	return nil
}

// knownHeader reads key's value into m, and returns a bit that is that key's
// alone. For an unknown key it reads nothing and returns 0.
func (d *decoder) knownHeader(m *Message, key []byte) (uint32, error) {
	switch string(key) {
	case keyID:
		return 1 << 0, d.string(&m.ID)
	case keyDestination:
		return 1 << 1, d.string(&m.Destination)
	case keyReplyTo:
		return 1 << 2, d.string(&m.ReplyTo)
	case keyPersistent:
		return 1 << 3, d.flag(&m.Persistent)
	case keyPriority:
		n, err := d.integer(0, maxPriority)
		m.SetPriority(int(n))
		return 1 << 4, err
	case keyTimestamp:
		return 1 << 5, d.time(&m.Timestamp)
	case keyExpiration:
		return 1 << 6, d.time(&m.Expiration)
	case keyDeliveryTime:
		return 1 << 7, d.time(&m.DeliveryTime)
	case keyCorrelationID:
		return 1 << 8, d.string(&m.CorrelationID)
	case keyType:
		return 1 << 9, d.string(&m.Type)
	case keyRedelivered:
		return 1 << 10, d.flag(&m.Redelivered)
	case keyDeliveryCount:
		n, err := d.integer(0, math.MaxInt)
		m.DeliveryCount = int(n)
		return 1 << 11, err
	case keyRoutingKey:
		return 1 << 12, d.string(&m.RoutingKey)
	case keyError:
		return 1 << 13, d.string(&m.Error)
	case keyDeadReason:
		return 1 << 14, d.string(&m.DeadReason)
	case keyDeadOrigin:
		return 1 << 15, d.string(&m.DeadOrigin)
	case keyTimeout:
		// A Duration ends at 292 years, which is as good as anything longer.
		const longest = math.MaxInt64 / int64(time.Millisecond)
		n, err := d.integer(0, math.MaxInt64)
		m.Timeout = time.Duration(min(n, longest)) * time.Millisecond
		return 1 << 16, err
	}
	return 0, nil
}

func (d *decoder) flag(dst *bool) error {
	n, err := d.expect(TypeBool)
	*dst = n != 0
	return err
}

func (d *decoder) time(dst *time.Time) error {
	ms, err := d.integer(math.MinInt64, math.MaxInt64)
	if ms != 0 {
		*dst = time.UnixMilli(ms).UTC()
	}
	return err
}

func (d *decoder) integer(lo, hi int64) (int64, error) {
	typ, n, err := d.head()
	if err != nil {
		return 0, err
	}
	if typ != TypeInt {
		t := d.token(typ, n).whole()
		if t.typ != TypeInt {
			return 0, invalid("found %s, expected int", t)
		}
		n = t.bits
	}
	return int64(n), checkRange(int64(n), lo, hi)
}

func checkRange(n, lo, hi int64) error {
	if n < lo || n > hi {
		return invalid("%d is not from %d to %d", n, lo, hi)
	}
	return nil
}

package codec

import (
	"encoding/binary"
	"math"
	"time"
)

// header reads the header into m, whose fields are zero.
func (d *decoder) header(m *Message) error {
	entries, err := d.openMap()
	if err != nil {
		return err
	}
	var known uint32
	for range entries {
		start := d.pos
		name, err := d.stringBytes()
		if err != nil {
			return err
		}
		value := d.pos
		bit, err := d.knownHeader(m, name)
		switch {
		case err != nil:
			return at("."+string(name), err)
		case known&bit != 0:
			return repeated(token{typ: TypeString, data: name})
		case bit == 0:
			if err := d.unknownHeader(&m.unknown, start, name, entries); err != nil {
				return err
			}
		}
		known |= bit
		d.noteEntry(start, value, len(name))
	}
	if m.unknown.entries > 0 {
		m.unknown.encoded = d.names.cut(d.unknown)
		d.unknownKeys = keySet{}
		if cap(d.unknown) > maxScratch {
			d.unknown = nil
		}
	}
	return nil
}

// unknownHeader validates the value of the header entry at the offset start, and appends
// the entry to d.unknown. entries is the number of entries in the whole header.
func (d *decoder) unknownHeader(u *unknownHeaders, start int, name []byte, entries int) error {
	if u.entries == 0 {
		d.unknown, d.unknownKeys = d.unknown[:0], keySet{}
		d.unknownKeys.expect(entries)
	}
	key := token{typ: TypeString, data: name}
	if !d.unknownKeys.add(d.data, start, key) {
		return repeated(key)
	}
	if !validUTF8(name) {
		return errUTF8
	}
	before := d.nested
	if err := d.validate(headerLevel, false); err != nil {
		return atKey(key, err)
	}
	d.unknown = append(d.unknown, d.data[start:d.pos]...)
	u.entries++
	u.nested += int32(d.nested - before)
	return nil
}

// knownHeader reads key's value into m, and returns a bit that identifies the key. For an
// unknown key it reads nothing and returns 0.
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
		// The longest Duration is 292 years. A longer timeout is cut to that.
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
	// A fast path: every time since February 1970 is written as a uint64.
	if rest := d.data[d.pos:]; len(rest) > 8 && rest[0] == codeUint64 {
		if ms := int64(binary.BigEndian.Uint64(rest[1:])); ms > 0 {
			*dst = time.UnixMilli(ms).UTC()
			d.pos += 9
			return nil
		}
	}
	ms, err := d.integer(math.MinInt64, math.MaxInt64)
	if ms == 0 {
		*dst = time.Time{}
	} else {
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

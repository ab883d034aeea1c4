package backlog

import (
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Get returns the ready message at p, if it is still there.
func (b *Backlog) Get(p schema.Position) (m Message, found bool) {
	if kept := b.set.skipped.find(b.id, p); kept != nil {
		return kept.message, true
	}
	m.Position = p
	value, found := b.set.txn.Get(b.set.recordKey(b.id, &m))
	return m, found && b.set.decode(&m, value)
}

func (s *Set) decode(m *Message, value []byte) bool {
	err := m.Decode(value)
	s.txn.Fail(err)
	return err == nil
}

// Bands returns the number of bands that may have messages.
func (b *Backlog) Bands() int { return b.state.BandCount() }

// Span returns the bounds of a band's sequence numbers: its ready messages are in
// [head, tail).
func (b *Backlog) Span(band int) (head, tail uint64) {
	span := b.state.Band(band)
	return span.Head, span.Tail
}

// ScanBand yields a band's ready messages, including the held ones, starting at the number from
// and until yield returns false. It reports whether it reached the end. yield may change b. The
// Message is reused, so yield must copy it to keep it.
func (b *Backlog) ScanBand(band int, from uint64, yield func(*Message) bool) (ended bool) {
	span := b.state.Band(band)
	atHead := from <= span.Head
	from = max(from, span.Head)
	if from >= span.Tail {
		return true
	}
	var m Message
	ended = true
	key := func(seq uint64) []byte { return schema.MessageKeys.Key(b.id, uint64(schema.Place(band, seq))) }
	b.set.txn.Scan(key(from), key(span.Tail), func(key, value []byte) bool {
		m.Position = schema.Position(schema.KeyNumber(key, 1))
		if atHead { // so that the next scan need not walk over the same deleted keys
			span.Head, atHead = m.Position.Seq(), false
		}
		if !b.set.decode(&m, value) {
			return false
		}
		ended = yield(&m)
		return ended
	})
	return ended
}

// Scan is ScanBand over all the bands, in the order of delivery.
func (b *Backlog) Scan(from schema.Position, yield func(*Message) bool) (ended bool) {
	for band, seq := from.Band(), from.Seq(); band < b.Bands(); band, seq = band+1, 0 {
		if !b.ScanBand(band, seq, yield) {
			return false
		}
	}
	return true
}

// ScanByAge is like Scan, but in the order in which the messages were placed, whatever
// their bands. It moves the cursors past each message for which yield returns true.
func (b *Backlog) ScanByAge(cursors *Cursors, yield func(*Message) bool) (ended bool) {
	for {
		oldest, bound := b.oldestBand(cursors)
		if oldest < 0 {
			return true
		}
		stopped := false
		b.ScanBand(oldest, cursors.At(oldest), func(m *Message) bool {
			seq := m.Position.Seq()
			if seq >= bound {
				return false
			}
			stopped = !yield(m)
			if !stopped {
				cursors.Set(oldest, seq+1)
			}
			return !stopped
		})
		if stopped {
			return false
		}
	}
}

// oldestBand moves each cursor forward to the next message of its band. It returns the band
// whose next message is the oldest, or -1 if there is none. bound is the number of the oldest
// next message in any other band.
func (b *Backlog) oldestBand(cursors *Cursors) (oldest int, bound uint64) {
	oldest, bound = -1, schema.MaxSeq
	for band := range b.Bands() {
		found := false
		b.ScanBand(band, cursors.At(band), func(m *Message) bool {
			cursors.Set(band, m.Position.Seq())
			found = true
			return false
		})
		switch {
		case !found:
			cursors.Set(band, b.state.Band(band).Tail)
		case oldest < 0:
			oldest = band
		case cursors.At(band) < cursors.At(oldest):
			oldest, bound = band, cursors.At(oldest)
		default:
			bound = min(bound, cursors.At(band))
		}
	}
	return oldest, bound
}

// Oldest returns the arrival time of the message that has waited longest, or zero if no message
// waits. A message that was sent with a delay starts to wait only when the delay is over.
func (b *Backlog) Oldest() (arrived wire.Millis) {
	// Within a band the messages are in order of arrival, except for those that were retried.
	for band := range b.Bands() {
		b.ScanBand(band, 0, func(m *Message) bool {
			arrived = wire.Earliest(arrived, m.Arrived)
			return false
		})
	}
	if from := b.firstRetry; from != 0 {
		b.firstRetry = 0
		b.set.txn.Scan(schema.RetryKeys.Key(b.id, uint64(from)), schema.RetryKeys.Key(b.id+1), func(key, _ []byte) bool {
			b.firstRetry = wire.Millis(schema.KeyNumber(key, 1))
			return false
		})
	}
	return wire.Earliest(arrived, b.firstRetry)
}

// body returns m's envelope as it was stored. It is valid until the next read.
func (b *Backlog) body(m *Message) []byte { return b.readBody(m, b.set.txn.Get) }

func (b *Backlog) readBody(m *Message, get func(key []byte) ([]byte, bool)) []byte {
	var key []byte
	if m.Inline {
		key = b.set.recordKey(b.id, m)
	} else {
		key = b.set.bodyKey(m.Body)
	}
	value, found := get(key)
	if !found || len(value) < m.Size {
		b.set.txn.Fail(schema.Damaged("a message has lost its body"))
		return nil
	}
	return value[len(value)-m.Size:]
}

// Envelope returns m's envelope, with its amendment applied. The result stays valid, and must
// not be modified.
func (b *Backlog) Envelope(m *Message) []byte {
	if m.Amendment != nil {
		// If the amendment would take the envelope over the codec's limits, it is left out.
		decoded := b.Decode(m)
		if envelope, err := codec.Marshal(&decoded); err == nil {
			return envelope
		}
	}
	if kept := b.set.skipped.take(b.id, m.Position); kept != nil {
		return kept.body
	}
	return b.readBody(m, b.set.txn.GetLasting)
}

// Decode returns m's envelope decoded, with its amendment applied. The body of the result is
// valid until the next read.
func (b *Backlog) Decode(m *Message) (decoded codec.Message) {
	if err := codec.UnmarshalInPlace(b.body(m), &decoded); err != nil { // the envelope was valid when it was stored
		b.set.txn.Fail(schema.Damaged("%v", err))
		return decoded
	}
	if a := m.Amendment; a != nil {
		decoded.DeadReason, decoded.DeadOrigin, decoded.Expiration = a.DeadReason, a.DeadOrigin, time.Time{}
		if route := &a.Route; route.Destination != "" {
			decoded.Destination, decoded.RoutingKey = route.Destination, route.Key
			decoded.SetProperty(wire.DeathsProperty, codec.StringValue(route.Deaths))
		}
		if a.Route.OneKey {
			decoded.DeleteProperty(wire.KeysProperty)
		}
	}
	return decoded
}

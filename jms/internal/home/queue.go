package home

import (
	"cmp"

	"github.com/skeinmq/skein/codec/selector"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A queue looks for space to give back after this much has been removed.
const (
	tidyMessages = 8192
	tidyBytes    = 32 << 20
)

// A queue is a declared queue, a subscription, or a part of the outbox.
type queue struct {
	definition
	state
	home  *Home
	shelf *shelf
	id    uint64

	// filter is a subscription's selector.
	filter *selector.Selector
	// attempts has the messages that have been delivered where they now lie,
	// or may have been.
	attempts map[position]int
	leased   map[position]struct{}
	views    []*view
	bindings map[*binding]struct{}
	routed   uint64 // the last routing that chose it
	// blocked are the streams that wait for room, until wakeBy at the latest.
	blocked map[*inflow]struct{}
	wakeBy  wire.Millis
	lane    lane

	alarm alarm
	// Nothing in the schedule comes before due, nor a deadline before timeout.
	// Zero means that there is none.
	due, timeout wire.Millis

	counts  wire.Counts
	removed struct{ messages, bytes int } // since the last tidy
	swept   [bands]uint64                 // how far each band's space was given back

	stirred, changed, deleted bool
}

func (q *queue) key(kind byte) []byte { return numberKey(kind, q.id) }

func (q *queue) keyAt(kind byte, p position) []byte { return numberKey(kind, q.id, uint64(p)) }

// destination is what q is called in errors.
func (q *queue) destination() string {
	if q.Subscription != nil {
		return wire.TopicPrefix + q.Subscription.Topic
	}
	return cmp.Or(q.For, wire.QueuePrefix+q.Name)
}

// stir has q served before the turn ends.
func (q *queue) stir() {
	if !q.stirred {
		q.stirred, q.home.stirred = true, append(q.home.stirred, q)
	}
}

// change has q's state written with the rest of the batch.
func (q *queue) change() {
	if !q.changed {
		q.changed, q.home.changed = true, append(q.home.changed, q)
	}
}

// full reports whether q has reached a limit, so a message of any size can pass.
func (q *queue) full() bool {
	return q.messages >= uint64(q.MaxMessages) || q.bytes >= uint64(q.MaxBytes)
}

// enqueue adds a message that is new to q, to be delivered from a time on.
func (q *queue) enqueue(band int, r *record, from wire.Millis) {
	q.counts.Enqueued++
	q.put(band, r, from)
}

// put stores r at the end of a band, or in the schedule until its time.
func (q *queue) put(band int, r *record, from wire.Millis) {
	var head [32]byte
	p := place(band, q.next)
	q.next++
	q.count(1, len(r.envelope))
	if from > q.home.now {
		q.delayed++
		q.schedule(from, p, r.head(head[:0]), r.envelope)
		return
	}
	b := &q.bands[band]
	if b.count++; b.count == 1 {
		b.head = p.seq()
	}
	b.tail = q.next
	q.shelf.batch.Set(q.keyAt(messageKeys, p), r.head(head[:0]), r.envelope)
	if r.expires != 0 {
		q.schedule(r.expires, p)
	}
}

// remove deletes the message at p, which is not leased.
func (q *queue) remove(p position, size int, expires wire.Millis) {
	batch := &q.shelf.batch
	batch.Delete(q.keyAt(messageKeys, p))
	if _, ok := q.attempts[p]; ok {
		delete(q.attempts, p)
		batch.Delete(q.keyAt(attemptKeys, p))
	}
	if expires != 0 {
		batch.Delete(q.scheduleKey(expires, p))
	}
	b := &q.bands[p.band()]
	if b.count--; b.count == 0 {
		b.head = b.tail
	} else if b.head == p.seq() {
		b.head++
	}
	q.count(-1, size)
}

// count adds or takes away one message.
func (q *queue) count(sign, size int) {
	q.messages += uint64(sign)
	q.bytes += uint64(sign * size)
	if q.For != "" {
		q.home.outbox.messages += uint64(sign)
	}
	if sign < 0 {
		q.removed.messages++
		q.removed.bytes += size
	}
	q.change()
	q.stir()
}

// fetch reads the message at p, if it is still there.
func (q *queue) fetch(p position) (record, bool) {
	data, found := q.shelf.get(q.keyAt(messageKeys, p))
	if !found {
		return record{}, false
	}
	r := q.home.decodeRecord(data)
	return r, q.home.err == nil
}

// scanBand yields a band's messages from a number on, and reports whether it
// reached the end. A record is valid only during the call.
func (q *queue) scanBand(band int, from uint64, yield func(position, *record) bool) (ended bool) {
	b := q.bands[band]
	if from = max(from, b.head); from >= b.tail {
		return true
	}
	ended = true
	var r record
	q.shelf.scan(q.keyAt(messageKeys, place(band, from)), q.keyAt(messageKeys, place(band, b.tail)), func(key, value []byte) bool {
		r = q.home.decodeRecord(value)
		ended = q.home.err == nil && yield(position(keyNumber(key, 1)), &r)
		return ended
	})
	return ended
}

// scan is scanBand over all the bands, in the order of delivery.
func (q *queue) scan(from position, yield func(position, *record) bool) (ended bool) {
	for band, seq := from.band(), from.seq(); band < bands; band, seq = band+1, 0 {
		if !q.scanBand(band, seq, yield) {
			return false
		}
	}
	return true
}

// oldest moves each band's head up to its first message, and returns when the
// earliest of those arrived.
func (q *queue) oldest() (arrived wire.Millis) {
	for band := range q.bands {
		q.scanBand(band, 0, func(p position, r *record) bool {
			q.bands[band].head, arrived = p.seq(), earliest(arrived, r.arrived)
			return false
		})
	}
	return arrived
}

// tidy gives back the space of what has been drained. One range deletion also
// spares later scans a walk over each deleted key.
func (q *queue) tidy() {
	if q.removed.messages < tidyMessages && q.removed.bytes < tidyBytes {
		return
	}
	q.removed.messages, q.removed.bytes = 0, 0
	q.oldest()
	q.change()
	for band, b := range q.bands {
		if b.head > q.swept[band] {
			q.discard(q.keyAt(messageKeys, place(band, q.swept[band])), q.keyAt(messageKeys, place(band, b.head)))
			q.swept[band] = b.head
		}
	}
}

// discard deletes a range of keys, and has its space given back.
func (q *queue) discard(from, to []byte) {
	q.shelf.batch.DeleteRange(from, to)
	q.shelf.store.Reclaim(from, to)
}

// serve does whatever q's contents now allow.
func (q *queue) serve() {
	if q.For != "" {
		q.forward()
	} else {
		q.deliver()
	}
	q.tidy()
	q.offerRoom()
}

// earliest returns the earlier of two times, of which zero is none.
func earliest(a, b wire.Millis) wire.Millis {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

package home

import (
	"encoding/binary"
	"fmt"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// This file is the format of the store's records, version 1. Every later
// version of Skein must read what it writes.
//
// A key is one of these bytes and what follows the colon. Numbers in keys have
// eight bytes, big-endian. Messages sort last, so that the backlog lies apart
// from the small records that each turn rewrites.
const (
	attemptKeys  = 'a' // queue, position: how often a message was delivered
	bindingKeys  = 'b' // the binding's ID: a wire.Binding
	stateKeys    = 'c' // queue: its state
	queueKeys    = 'd' // queue: its definition
	topicKeys    = 'e' // name: a wire.Queue
	exchangeKeys = 'f' // name: a wire.Exchange
	identityKey  = 'i' // the node's id
	counterKey   = 'j' // the last number given to a queue
	markKeys     = 'k' // stream: the last number taken from it, and when
	noteKeys     = 'n' // name: what the node above keeps there
	scheduleKeys = 't' // queue, time, position: a delayed record, or nothing for an expiry
	messageKeys  = 'z' // queue, position: a record
)

func numberKey(kind byte, numbers ...uint64) []byte {
	key := append(make([]byte, 0, 25), kind)
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint64(key, n)
	}
	return key
}

func nameKey(kind byte, name string) []byte { return append([]byte{kind}, name...) }

// keyNumber returns the i'th number in a key, or zero if there is none.
func keyNumber(key []byte, i int) uint64 {
	if len(key) < 9+8*i {
		return 0
	}
	return binary.BigEndian.Uint64(key[1+8*i:])
}

// A position is a message's place in its queue: its band, which is 0 for the
// highest priority, and then a sequence number.
type position uint64

const (
	bands   = 10
	seqBits = 60
)

func place(band int, seq uint64) position { return position(uint64(band)<<seqBits | seq) }
func (p position) band() int              { return min(int(p>>seqBits), bands-1) }
func (p position) seq() uint64            { return uint64(p) & (1<<seqBits - 1) }

// A definition is what a queue was declared as.
type definition struct {
	wire.Queue
	// Subscription is set for the queue of one, which began at Since.
	Subscription *wire.Subscription `msgpack:"subscription,omitempty"`
	Since        wire.Millis        `msgpack:"since,omitempty"`
	// Owner is the node that subscribed.
	Owner string `msgpack:"owner,omitempty"`
	// Declared says that an operator declared the subscription.
	Declared bool `msgpack:"declared,omitempty"`
	// For is set for a queue of the outbox, and Home too if that is a lane.
	// Stream is the one in which a lane's messages count from 1.
	For    string `msgpack:"for,omitempty"`
	Home   string `msgpack:"home,omitempty"`
	Stream string `msgpack:"stream,omitempty"`
	// Forgetful says that a lane's home would have another id after a restart.
	Forgetful bool `msgpack:"forgetful,omitempty"`
}

// A state is what a queue would otherwise have to scan its backlog for.
type state struct {
	next            uint64 // the next sequence number
	messages, bytes uint64 // delayed ones included
	delayed         uint64
	// Messages before doubt were there when the node crashed under a consumer,
	// and may have been delivered. Attended is 1 while there is a consumer.
	doubt, attended uint64
	// Each band's messages have numbers in [head, tail).
	bands [bands]struct{ head, tail, count uint64 }
}

func (s *state) fields() []*uint64 {
	fields := append(make([]*uint64, 0, 6+3*bands), &s.next, &s.messages, &s.bytes, &s.delayed, &s.doubt, &s.attended)
	for i := range s.bands {
		fields = append(fields, &s.bands[i].head, &s.bands[i].tail, &s.bands[i].count)
	}
	return fields
}

func (s *state) encode() []byte {
	data := make([]byte, 0, 64)
	for _, f := range s.fields() {
		data = binary.AppendUvarint(data, *f)
	}
	return data
}

// A record is a stored message.
type record struct {
	arrived, expires wire.Millis
	// deliveries is the count from before the record was last moved.
	deliveries int
	// doom is why it must be dead-lettered, once there is room for that.
	doom string
	// origin names the queue that a dead letter goes back to. Its envelope cannot
	// be trusted for that, since any sender may write a DeadOrigin.
	origin   string
	envelope []byte
}

// head returns what stands before the envelope.
func (r *record) head(dst []byte) []byte {
	dst = appendNumbers(dst, uint64(r.arrived), uint64(r.expires), uint64(r.deliveries), uint64(len(r.doom)), uint64(len(r.origin)))
	return append(append(dst, r.doom...), r.origin...)
}

// decodeRecord returns a record whose envelope is part of data.
func (h *Home) decodeRecord(data []byte) record {
	var arrived, expires, deliveries, doom, origin uint64
	rest := h.decodeNumbers(data, &arrived, &expires, &deliveries, &doom, &origin)
	if size := uint64(len(rest)); doom > size || origin > size-doom {
		h.damaged("a message is cut short")
		return record{}
	}
	return record{
		arrived: wire.Millis(arrived), expires: wire.Millis(expires), deliveries: int(deliveries),
		doom: string(rest[:doom]), origin: string(rest[doom:][:origin]), envelope: rest[doom+origin:],
	}
}

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func (h *Home) decodeNumbers(data []byte, numbers ...*uint64) (rest []byte) {
	for _, n := range numbers {
		var size int
		if *n, size = binary.Uvarint(data); size <= 0 {
			h.damaged("a number is cut short")
			return nil
		}
		data = data[size:]
	}
	return data
}

// setObject stores v as the object body of an envelope.
func setObject[T any](s *shelf, key []byte, v *T) {
	m, err := codec.Object(v)
	if s.home.check(err); err == nil {
		data, err := codec.Marshal(m)
		s.home.check(err)
		s.batch.Set(key, data)
	}
}

func decodeObject[T any](h *Home, data []byte) T {
	v, err := codec.DecodeObject[T](h.decodeEnvelope(data))
	if err != nil {
		h.damaged(err.Error())
	}
	return v
}

// decodeEnvelope decodes a stored envelope, which was valid when it came.
func (h *Home) decodeEnvelope(data []byte) *codec.Message {
	m, err := codec.Unmarshal(data)
	if err != nil {
		h.damaged(err.Error())
		return new(codec.Message)
	}
	return m
}

func (h *Home) damaged(how string) { h.check(fmt.Errorf("%w: %s", store.ErrDamaged, how)) }

package schema

import "encoding/binary"

// A Kind is the first byte of a key.
type Kind byte

// These are the kinds of key. Each comment gives the rest of the key and, after the colon, the
// value. A number in a key has eight bytes, big-endian. The last five kinds are the store's
// BulkKinds, which are kept apart from the small records that each turn rewrites.
const (
	AttemptKeys   Kind = 'a' // queue, position: Attempts
	BindingKeys   Kind = 'b' // the binding's ID: a wire.Binding
	StateKeys     Kind = 'c' // queue: its State
	QueueKeys     Kind = 'd' // queue: its Definition
	TopicKeys     Kind = 'e' // name: a wire.Queue
	ExchangeKeys  Kind = 'f' // name: a wire.Exchange
	TrashKeys     Kind = 'g' // queue: nothing. Its messages have yet to be deleted.
	IDLogKeys     Kind = 'h' // log: the destination whose ids it has, or nothing once it has been deleted
	IdentityKey   Kind = 'i' // the node's id
	CounterKey    Kind = 'j' // the last number given to a queue
	OldStreamKeys Kind = 'k' // send stream: as for StreamKeys, in format 1
	LaneKeys      Kind = 'l' // home, destination: a Lane
	StreamKeys    Kind = 'm' // node, send stream, hash of epoch: its Progress
	NoteKeys      Kind = 'n' // name: a value that the node has stored with Home.Note
	ReplicaKeys   Kind = 'o' // name: what a replica set keeps beside its home
	PartitionKeys Kind = 'p' // destination: its wire.Partitions
	BatchKeys     Kind = 'q' // the name of a queue: its Batch
	RetryKeys     Kind = 'r' // queue, arrival, position: nothing. The message has lost its original place.
	DrainKeys     Kind = 's' // nothing, or a queue's name: a Drain
	ScheduleKeys  Kind = 't' // queue, time, position: a delayed Record, or nothing for an expiry
	IDKeys        Kind = 'u' // log, first entry: when some ids were added, and their digests
	GroupKeys     Kind = 'v' // queue, Group: its GroupList; queue, Group, page: a Page
	AsideKeys     Kind = 'w' // queue, sequence number: an Aside
	BodyKeys      Kind = 'y' // a BodyID: an envelope
	MessageKeys   Kind = 'z' // queue, position: a Record
)

// Key returns the key of kind k that has these numbers.
func (k Kind) Key(numbers ...uint64) []byte {
	return k.AppendKey(make([]byte, 0, 1+8*len(numbers)), numbers...)
}

// AppendKey appends what Key would return.
func (k Kind) AppendKey(dst []byte, numbers ...uint64) []byte {
	dst = append(dst, byte(k))
	for _, n := range numbers {
		dst = binary.BigEndian.AppendUint64(dst, n)
	}
	return dst
}

// NameKey returns the key of kind k that has these names, with a zero byte
// between each two.
func (k Kind) NameKey(names ...string) []byte {
	key := []byte{byte(k)}
	for i, name := range names {
		if i > 0 {
			key = append(key, 0)
		}
		key = append(key, name...)
	}
	return key
}

// KeyNumber returns the i'th number in a key, or zero if there is none.
func KeyNumber(key []byte, i int) uint64 {
	if len(key) < 9+8*i {
		return 0
	}
	return binary.BigEndian.Uint64(key[1+8*i:])
}

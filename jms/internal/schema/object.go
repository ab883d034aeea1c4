package schema

import (
	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Definition is the stored description of a queue. The queue is a declared one, or that of a
// subscription, or the outbox's queue for one destination.
type Definition struct {
	wire.Queue
	// Implicit says that the home created the queue to hold dead letters, and that no
	// declaration has chosen its storage.
	Implicit bool `msgpack:"implicit,omitempty"`

	// Subscription is set for the queue of a subscription. Since is when the subscription
	// began.
	Subscription *wire.Subscription `msgpack:"subscription,omitempty"`
	Since        wire.Millis        `msgpack:"since,omitempty"`
	// Owner is the node that subscribed last.
	Owner string `msgpack:"owner,omitempty"`
	// Declared says that an operator declared the subscription.
	Declared bool `msgpack:"declared,omitempty"`

	// For is the destination of a queue of the outbox.
	For string `msgpack:"for,omitempty"`

	// In format 1 a lane was a queue too, which had these fields of a Lane.
	Home     string `msgpack:"home,omitempty"`
	Stream   string `msgpack:"stream,omitempty"`
	Diskless bool   `msgpack:"forgetful,omitempty"`
}

// A Lane is the stored form of a lane: the messages of an outbox queue that are bound to one
// home.
type Lane struct {
	For  string `msgpack:"for"`
	Home string `msgpack:"home"`
	// Diskless says that the home has no directory, and so would have another id after a
	// restart.
	Diskless bool `msgpack:"forgetful,omitempty"`
	// The messages at Positions are numbered from First, in the send stream whose id is Stream.
	Stream    string     `msgpack:"stream"`
	First     uint64     `msgpack:"first"`
	Positions []Position `msgpack:"positions"`
	// OutOfPlace says that the messages lie behind later ones, as those of an upgraded lane of
	// format 1 do. Unbinding them would lose their order, so they stay bound while the home has
	// no room.
	OutOfPlace bool `msgpack:"out_of_place,omitempty"`
	// Proposed has the partitions by which the messages were chosen, if the home did not have
	// those partitions.
	Proposed *wire.Keyed `msgpack:"proposed,omitempty"`
}

// SetObject stores v as the object body of an envelope.
func SetObject[T any](txn *store.Txn, key []byte, v *T) {
	data, err := codec.AppendObject(nil, &codec.Message{}, v)
	if err != nil {
		txn.Fail(err)
		return
	}
	txn.Set(key, data)
}

// DecodeObject reads a value that SetObject stored. Its error says that the store is damaged.
func DecodeObject[T any](value []byte) (v T, _ error) {
	m, err := codec.Unmarshal(value)
	if err == nil {
		v, err = codec.DecodeObject[T](m)
	}
	if err != nil {
		return v, Damaged("%v", err)
	}
	return v, nil
}

// ScanObjects yields each object of a kind.
func ScanObjects[T any](txn *store.Txn, kind Kind, yield func(key []byte, v T)) {
	ScanKind(txn, kind, func(key, value []byte) {
		v, err := DecodeObject[T](value)
		if err != nil {
			txn.Fail(err)
			return
		}
		yield(key, v)
	})
}

// ScanKind yields each key of a kind.
func ScanKind(txn *store.Txn, kind Kind, yield func(key, value []byte)) {
	txn.Scan(kind.Key(), (kind + 1).Key(), func(key, value []byte) bool {
		yield(key, value)
		return true
	})
}

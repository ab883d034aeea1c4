package replica

import (
	"cmp"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A copy has these keys in addition to the home's own. They are written in the same batch as
// the entries that they describe, so the store alone is a complete Raft snapshot.
var (
	positionKey = schema.ReplicaKeys.NameKey("position")
	tableKey    = schema.ReplicaKeys.NameKey("table")
	configKey   = schema.ReplicaKeys.NameKey("config")
)

// Every key is in [firstKey, lastKey).
var firstKey, lastKey = []byte{0}, []byte{0xff}

// A homeCopy is a replica's copy of the home's store. The instance's lock guards its fields.
type homeCopy struct {
	store.Store
	generation uint64
	position   position
	table      table
	config     *pb.ConfState
}

// A position says which entries a copy has.
type position struct {
	Index, Term uint64
	// Written is when the leader made the last write among those entries.
	Written wire.Millis
}

func (p position) save(b *store.Batch) {
	b.Set(positionKey, schema.AppendNumbers(nil, p.Index, p.Term, uint64(p.Written)))
}

func saveTable(b *store.Batch, t *table, config *pb.ConfState) {
	b.Set(tableKey, encode(t))
	b.Set(configKey, marshal(config))
}

// load reads the fields from the store.
func (c *homeCopy) load() error {
	txn := store.NewTxn(c)
	read := func(key []byte, parse func([]byte) error) {
		if value, found := txn.Get(key); !found {
			txn.Fail(schema.Damaged("the copy lacks its %s", key[1:]))
		} else if err := parse(value); err != nil {
			txn.Fail(schema.Damaged("the copy's %s: %v", key[1:], err))
		}
	}
	var written uint64
	read(positionKey, func(value []byte) error {
		return schema.DecodeNumbers(value, &c.position.Index, &c.position.Term, &written)
	})
	read(tableKey, func(value []byte) (err error) {
		c.table, err = decode[table](value)
		return err
	})
	c.position.Written, c.config = wire.Millis(written), new(pb.ConfState)
	read(configKey, func(value []byte) error { return proto.Unmarshal(value, c.config) })
	return txn.Commit()
}

// snapshot describes the copy to Raft.
func (c *homeCopy) snapshot() *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(c.position.Index), Term: new(c.position.Term), ConfState: proto.CloneOf(c.config)}}
}

// scan yields the keys from a given key on, as they were at one moment.
func (c *homeCopy) scan(from []byte, yield func(key, value []byte) bool) error {
	r, err := c.NewReader()
	if err != nil {
		return err
	}
	return cmp.Or(r.Scan(from, lastKey, yield), r.Close())
}

// encode returns v as the object body of an envelope.
func encode[T any](v *T) []byte {
	data, _ := codec.AppendObject(nil, &codec.Message{}, v) // this package's types, with clean strings, always encode
	return data
}

func decode[T any](data []byte) (v T, _ error) {
	m, err := codec.Unmarshal(data)
	if err == nil {
		v, err = codec.DecodeObject[T](m)
	}
	if err != nil {
		return v, fmt.Errorf("a replica's %T cannot be read: %w", v, err)
	}
	return v, nil
}

func marshal(m proto.Message) []byte {
	data, _ := proto.Marshal(m) // Raft's types have no field that could fail
	return data
}

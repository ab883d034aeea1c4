package schema

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/promise"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// format1Record is a record as format 1 wrote it, up to its envelope.
const format1Record = "01ac02030406646f6f6d6f726967696e"

func TestTheFormatKeepsItsPromises(t *testing.T) {
	old, err := hex.DecodeString(format1Record)
	require.NoError(t, err)
	var r Record
	require.NoError(t, r.Decode(append(old, "envelope"...)))
	require.Equal(t, Record{Arrived: 1, Expires: 300, Deliveries: 3, DeadLetterReason: "doom", Origin: "origin", Size: 8, Inline: true}, r)

	r.Redelivered, r.Body, r.Amendment = true, BodyID{Queue: 4, Seq: 5}, &Amendment{DeadReason: "why", DeadOrigin: "where"}
	s := State{Next: 1, Messages: 2, Bytes: 300, Delayed: 4, RedeliveredBelow: 5, ConsumerState: 6}
	s.Bands[1] = Band{Head: 7, Tail: 8, Count: 9}
	b := wire.Binding{Queue: "q", Exchange: "e", Key: "k", Any: true, Match: []wire.Condition{{Property: "p", Value: int64(7)}, {Property: "t", Type: "int"}}}
	facts := []string{
		fmt.Sprintf("state: %x", s.Append(nil)),
		"record: " + format1Record,
		fmt.Sprintf("record with a body: %x", r.Append(nil)),
		fmt.Sprintf("attempts: %x", Attempts{Deliveries: 300, Crashes: 2, Unreported: true}.Append(nil)),
		fmt.Sprintf("message's key: %x", MessageKeys.Key(258, uint64(Place(3, 4)))),
		fmt.Sprintf("binding's key: %q", BindingKeys.NameKey(b.ID())),
		fmt.Sprintf("lane's key: %q", LaneKeys.NameKey("home", "queue:q")),
		fmt.Sprintf("queues' names: %s %s %s", wire.OutboxPrefix, wire.LanePrefix, wire.DeadLetters),
	}
	group := GroupNamed("g")
	r.Group, r.GroupIndex, r.Behind, r.OutOfPlace = group, 6, true, true
	s.Waiting, s.Grouped = 10, true
	list := GroupList{Head: 32, Tail: 34, Unmoved: true, Last: Page{NewGroupEntry(Place(3, 4), true, false), NewGroupEntry(Place(2, 5), false, true)}}
	facts = append(facts,
		fmt.Sprintf("state with groups: %x", s.Append(nil)),
		fmt.Sprintf("record set aside: %x", (&Aside{Record: r, Due: 7}).Append(nil)),
		fmt.Sprintf("members: %x", list.Append(nil)),
		fmt.Sprintf("gap among members: %x", NewGap(3)),
		fmt.Sprintf("keys of groups: %x %x", group.AppendPageKey(nil, 258, 3), GroupNamed(strings.Repeat("g", 65)).AppendKey(nil, 258)),
		fmt.Sprintf("progress: %x", (&Progress{Last: 9, At: 300, Repeats: []wire.Repeat{{Seq: 7, Index: 1}}}).Append(nil)),
	)
	r.Cause, r.HeadSize, r.Amendment.Route = Overflowed, 3, Route{Destination: "exchange:e", Key: "k", OneKey: true, Deaths: "[]"}
	s.Measured, s.BodyBytes, *s.Band(200) = true, 11, Band{Head: 12, Tail: 14, Count: 2}
	facts = append(facts,
		fmt.Sprintf("record with a route: %x", r.Append(nil)),
		fmt.Sprintf("causes: %d %d %d %d", Rejected, Expired, Overflowed, Exhausted),
		fmt.Sprintf("state with more bands: %x", s.Append(nil)),
		fmt.Sprintf("place in a further band: %x %x", Place(200, 4), NewGroupEntry(Place(200, 4), false, false)),
		fmt.Sprintf("key of a binding to an exchange: %q", BindingKeys.NameKey((&wire.Binding{Exchange: "e", ToExchange: "f"}).ID())),
		"deaths: "+wire.FormatDeaths([]wire.Death{{Queue: "q", Reason: "r", Count: 1, Destination: "d", Keys: []string{"k"}, First: true}}),
	)
	for name, prefix := range map[string]Kind{
		"attempt": AttemptKeys, "binding": BindingKeys, "state": StateKeys, "queue": QueueKeys, "topic": TopicKeys, "exchange": ExchangeKeys,
		"trash": TrashKeys, "identity": IdentityKey, "counter": CounterKey, "mark": OldStreamKeys, "lane": LaneKeys, "stream": StreamKeys,
		"note": NoteKeys, "retry": RetryKeys, "schedule": ScheduleKeys, "body": BodyKeys, "message": MessageKeys,
		"id log": IDLogKeys, "id": IDKeys, "partition": PartitionKeys, "group": GroupKeys, "aside": AsideKeys, "replica": ReplicaKeys,
		"batch of a move": BatchKeys, "drain": DrainKeys,
	} {
		facts = append(facts, fmt.Sprintf("prefix %c: %s", prefix, name))
	}
	promise.Keep(t, "store", slices.Concat(facts,
		promise.Keys[Definition]("queue.", "msgpack"), promise.Keys[Lane]("lane.", "msgpack"), promise.Keys[wire.Partitions]("partitions.", "msgpack"),
		promise.Keys[wire.Exchange]("exchange.", "msgpack"), promise.Keys[wire.Binding]("binding.", "msgpack"),
		promise.Keys[Batch]("batch.", "msgpack"), promise.Keys[Drain]("drain.", "msgpack")))
}

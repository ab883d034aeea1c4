package replica

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/promise"
	"github.com/skeinmq/skein/jms/internal/store"
)

func TestAMembersFormatsKeepTheirPromises(t *testing.T) {
	var b store.Batch
	b.Set([]byte("key"), []byte("value"))
	b.Delete([]byte("gone"), 296)
	write, chunks := encodeWrite(&b, 258)
	entries := slices.Collect(chunks)
	before, after := table{Seats: threeSeats(1)}, table{Seats: append(threeSeats(4), seat{Name: "d", ID: 5})}
	change := before.changeTo(&after, 2)
	change.Context = []byte("table")
	d := directory{machineOn(nil), "DIR"}
	facts := []string{
		fmt.Sprintf("portable batch: %x", write),
		fmt.Sprintf("entry: %x", entries[0].GetData()),
		fmt.Sprintf("entry that changes the members: %x", marshal(change)),
		fmt.Sprintf("message: %x", encodeMessage(appendMessage(), "set").Payloads),
		fmt.Sprintf("an identity: %x", encode(&identity{Name: "a", ID: 300, Generation: 2})),
		fmt.Sprint("generation of an adopted home: ", adoptedGeneration),
		fmt.Sprintf("directories: %s, with %s and %s; %s", replicaName, logName, d.FS.PathBase(d.copyPath(12)), damagedName),
	}
	for i, e := range writeOf("key", make([]byte, 2*chunkSize), 258) {
		facts = append(facts, fmt.Sprintf("header of chunk %d of 3: %x", i+1, e.GetData()[:entryHeader]))
	}

	c := &homeCopy{Store: store.Memory()}
	require.NoError(t, initCopy(c, position{Index: 300, Term: 2, Written: 3}, threeSeats(1), func() string { return "home" }))
	require.NoError(t, c.scan(firstKey, func(key, value []byte) bool {
		if slices.Equal(key, tableKey) { // the set's id is random
			value = encode(&table{Set: "set", Home: "home", Index: 300, Seats: threeSeats(1)[:1]})
		}
		facts = append(facts, fmt.Sprintf("a copy's key %q: %x", key, value))
		return true
	}))
	promise.Keep(t, "replica", slices.Concat(facts,
		promise.Keys[identity]("identity.", "msgpack"), promise.Keys[table]("table.", "msgpack"), promise.Keys[status]("status.", "msgpack")))
}

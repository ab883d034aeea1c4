package jms

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The archive has a node of format 2 with ids, partitions, and a group of each kind: one
// that is partly consumed and partly set aside, and one with a long name.
func TestStoredGroupsAndIDsOpenWhole(t *testing.T) {
	const path, century = "testdata/groups-and-ids.zip", 100 * 365 * 24 * time.Hour
	want := QueueConfig{Ordered: true, DedupWindow: century, TimeToLive: century}
	large, long := series("large", 100), series(strings.Repeat("long", 20), 2)
	if _, err := os.Stat(path); *storedUpdate && err != nil { // users have directories like the one that is there
		dir := t.TempDir()
		n := storedOpen(t, dir, "node", queues(want, "orders"))
		sendGrouped(t, n, orders, slices.Concat(large, long)...)
		sentAsRepeat(t, n, orders, named("id"))
		c := consume(t, n, orders, ConsumerConfig{Prefetch: -1})
		for _, text := range large[:5] {
			require.NoError(t, receive(t, c, text).Ack(soon(t)))
		}
		require.NoError(t, n.Close())
		pack(t, dir, path)
	}

	n := storedOpen(t, unpack(t, path), "node", Resources{})
	declared, err := n.Admin(n.ID()).Resources(soon(t))
	require.NoError(t, err)
	got := declared.Queues["orders"]
	got = QueueConfig{Ordered: got.Ordered, DedupWindow: got.DedupWindow, TimeToLive: got.TimeToLive}
	assert.Equal(t, want, got)
	homes, err := n.Admin(n.ID()).Partitions(soon(t), orders)
	require.NoError(t, err)
	assert.Equal(t, []string{n.ID()}, homes)
	assert.True(t, sentAsRepeat(t, n, orders, named("id")))

	later := strings.Repeat("long", 20) + " 2"
	sendGrouped(t, n, orders, later)
	assert.EqualValues(t, 94+2, queueStats(n, "orders").Waiting)
	texts := receiveAll(t, consume(t, n, orders, ConsumerConfig{}))
	assert.Equal(t, large[5:], ofGroup("large", texts))
	assert.Equal(t, append(long, later), ofGroup(strings.Repeat("long", 20), texts))
}

package jms

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

func TestPurgeSelectedDeletesInAnyStateButHeld(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n, admin := administered(t, newDisk(), queues(QueueConfig{Ordered: true}, "orders"))
		held := fillWithEachState(t, n)
		result, err := admin.PurgeSelected(soon(t), orders, PurgeConfig{IDs: []string{"retrying", "held", "waiting", "ready", "aside", "delayed", "absent"}})
		require.NoError(t, err)
		assert.Equal(t, PurgeResult{Dropped: 5, Held: 1, Missing: []string{"absent"}}, result)
		stats := queueStats(home, "orders")
		assert.Equal(t, []int64{2, 0, 1, 5}, []int64{stats.Messages, stats.Delayed, stats.Waiting, int64(stats.Dropped)})

		require.NoError(t, held.Ack(soon(t)))
		time.Sleep(3 * time.Hour)
		assert.Equal(t, []string{"last"}, receiveAll(t, consume(t, n, orders, ConsumerConfig{})))
	})
}

func TestPurgeSelectedKeepsTheRestOfEachGroupInOrderOverARestart(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		const count = 2400 // several pages, and large groups
		d, cfg := newDisk(), Config{Resources: queues(QueueConfig{Ordered: true}, "orders")}
		n := startOn(t, d, cfg)
		want := map[byte][]string{}
		for i := range count {
			group := string(rune('a' + i%3))
			m := namedIn(group, group+strconv.Itoa(i))
			m.SetProperty("i", codec.IntValue(int64(i)))
			m.SetProperty("rest", codec.IntValue(int64(i%7)))
			require.NoError(t, n.Send(soon(t), orders, m))
			if i >= 10 && (i < 500 || i > 1500) && i < 2300 && i%7 != 0 {
				want[group[0]] = append(want[group[0]], m.ID)
			}
		}
		turns := 0
		result, err := n.Admin(n.ID()).PurgeSelected(soon(t), orders, PurgeConfig{
			Selector: "i < 10 OR i BETWEEN 500 AND 1500 OR i >= 2300 OR rest = 0",
			Progress: func(PurgeResult) { turns++ },
		})
		require.NoError(t, err)
		assert.EqualValues(t, count-len(want['a'])-len(want['b'])-len(want['c']), result.Dropped)
		assert.Greater(t, turns, 2)
		require.NoError(t, n.Close())

		n = startOn(t, d, cfg)
		got := map[byte][]string{}
		for _, id := range receiveAll(t, consume(t, n, orders, ConsumerConfig{})) {
			got[id[0]] = append(got[id[0]], id)
		}
		assert.Equal(t, want, got)
		assert.Zero(t, queueStats(n, "orders").Messages)
	})
}

func TestPurgeSelectedLeavesWhatComesAfterItBegan(t *testing.T) {
	n := start(t, Config{Resources: queues(QueueConfig{}, "orders")})
	for range 1100 {
		send(t, n, orders, "old")
	}
	turns := 0
	result, err := n.Admin(n.ID()).PurgeSelected(soon(t), orders, PurgeConfig{Selector: "TRUE", Progress: func(PurgeResult) {
		turns++
		send(t, n, orders, "new")
	}})
	require.NoError(t, err)
	assert.EqualValues(t, 1100, result.Dropped)
	assert.Len(t, browse(t, n, orders), turns)
}

func TestAnEmptyOrMistypedChoicePurgesNothing(t *testing.T) {
	_, n, admin := administered(t, newDisk(), queues(QueueConfig{}, "orders"))
	send(t, n, orders, "kept")
	for _, cfg := range []PurgeConfig{
		{}, {IDs: []string{}}, {IDs: []string{""}}, {IDs: []string{"\xff"}}, {IDs: make([]string, 10_001)},
		{Selector: " \n"}, {Selector: "convert_string_expressions: "}, {Selector: "region ="},
	} {
		assert.ErrorIs(t, failureOf(admin.PurgeSelected(soon(t), orders, cfg)), ErrInvalid, "%.40q", cfg.Selector)
	}
	result, err := admin.PurgeSelected(soon(t), orders, PurgeConfig{Selector: "mistyped <> 'eu'"})
	require.NoError(t, err)
	assert.Zero(t, result)
	assert.Equal(t, []string{"kept"}, browse(t, n, orders))
}

func TestAPurgeThroughAFollowerOutlastsAPowerFailure(t *testing.T) {
	atSites(t, forClients(QueueConfig{Ordered: true}), []string{inSet}, func(t *testing.T, s *site) {
		for _, id := range []string{"1", "2", "3"} {
			require.NoError(t, s.node.Send(soon(t), orders, namedIn("g", id)))
		}
		result, err := s.node.Admin(s.node.ID()).PurgeSelected(soon(t), orders, PurgeConfig{IDs: []string{"2"}})
		require.NoError(t, err)
		assert.Equal(t, PurgeResult{Dropped: 1}, result)
		s.set.powerFails()
		s.set.start("a", "b", "c")
		assert.Equal(t, []string{"1", "3"}, receiveAll(t, consume(t, s.set.running[s.set.leader()], orders, ConsumerConfig{})))
	})
}

package jms

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/storetest"
)

func TestSendersThatOutliveABackupLoseNothingNew(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, old := backupPair(t)
		poster := startOn(t, newDisk(), Config{Peers: home.Endpoints()})
		post := func(text string) { require.NoError(t, poster.Post(soon(t), orders, codec.Text(text))) }
		send(t, old, orders, "before")
		file := backUp(t, old.Admin(home.ID()))
		unknown := join(t, home) // whose send stream the backup lacks
		send(t, old, orders, "lost", "lost")
		send(t, unknown, orders, "lost")
		post("lost")
		require.NoError(t, poster.Flush(soon(t)))
		require.NoError(t, home.Close())

		waiting, err := old.SendAsync(within(t, time.Minute), orders, codec.Text("waited"))
		require.NoError(t, err)
		post("posted")
		restored := startRestored(t, file, backupConfig(t))
		require.NoError(t, waiting.Wait(soon(t)))
		require.NoError(t, poster.Flush(soon(t)))
		send(t, old, orders, "old")
		send(t, unknown, orders, "unknown")
		assert.ElementsMatch(t, []string{"before", "waited", "posted", "old", "unknown"}, browse(t, restored, orders))
	})
}

func TestARestoredOutboxSendsAgainWhatItHadAndLosesNothingNew(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		poster := startOn(t, pebbleOn(t, vfs.NewMem()), Config{})
		require.NoError(t, poster.Post(soon(t), orders, codec.Text("twice")))
		file := backUp(t, poster.Admin(poster.ID()))
		home, _ := pair(t, queues(QueueConfig{}, "orders"))
		require.NoError(t, poster.Connect(home.Endpoints()[0]))
		require.NoError(t, poster.Post(soon(t), orders, codec.Text("after")))
		require.NoError(t, poster.Flush(soon(t)))
		require.NoError(t, poster.Close())

		poster = startRestored(t, file, Config{Peers: home.Endpoints()})
		require.NoError(t, poster.Post(soon(t), orders, codec.Text("new")))
		require.NoError(t, poster.Flush(soon(t)))
		assert.Equal(t, []string{"twice", "after", "twice", "new"}, browse(t, home, orders))
	})
}

func TestARestoreThatDoesNotFitLeavesNothing(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, _ := backupPair(t)
		fs := storetest.NewSmallFS(2 << 20)
		_, err := restoreOn(soon(t), fs, bytes.NewReader(backUp(t, home.Admin(home.ID()))), "data", nil)
		assert.ErrorIs(t, err, ErrDiskFull)
		_, err = fs.Stat("data")
		assert.ErrorIs(t, err, os.ErrNotExist)
	})
}

func TestAReplicaSetsBackupRunsAloneAndFoundsANewReplicaSet(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg := backupConfig(t)
		cfg.Bind = ""
		set := startTrio(t, cfg)
		client, id := set.client("a", "b", "c"), set.stats().ID
		set.failOver() // so that the new replica set's term is lower than the one that the client knows
		send(t, client, orders, "before")
		var file []byte
		for _, replica := range set.running {
			backUp(t, replica.Admin(replica.ID()))
			file = backUp(t, client.Admin(replica.ID()))
		}
		send(t, client, orders, "lost")
		for _, name := range []string{"a", "b", "c"} {
			set.wipe(name)
		}

		alone := startRestored(t, file, Config{Bind: set.listed["a"]})
		assert.Equal(t, id, alone.ID())
		send(t, client, orders, "alone")
		assert.Equal(t, []string{"before", "alone"}, browse(t, client, orders))
		require.NoError(t, alone.Close())

		set.disks["b"] = storetest.NewCrashFS()
		restoreTo(t, set.disks["b"], file)
		set.start("a", "b", "c")
		set.awaitVoters("a", "b", "c")
		assert.Equal(t, id, set.stats().ID)
		send(t, client, orders, "again")
		set.failOver()
		assert.Equal(t, []string{"before", "again"}, browse(t, client, orders))
	})
}

func TestAReplicaSetsBackupRunsAloneWithTheReplicaSetsTransientDeclarations(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := queues(QueueConfig{Storage: Transient}, "orders", "empty")
		r.Topics = topics("t").Topics
		r.Exchanges = map[string]ExchangeConfig{"e": {Storage: Transient}}
		set := startTrio(t, Config{Resources: r, Authorize: allowAll})
		client := set.client("a", "b", "c")
		consume(t, client, Topic("t"), ConsumerConfig{Prefetch: -1})
		send(t, client, Topic("t"), "private")
		send(t, client, orders, "before")

		alone := startRestored(t, backUp(t, client.Admin(set.stats().ID)), Config{Resources: r})
		send(t, alone, orders, "after")
		assert.Equal(t, []string{"before", "after"}, browse(t, alone, orders))
		// An hour of Raft's ticks and of redials is costly even on the fake clock.
		require.NoError(t, client.Close())
		set.stop("a", "b", "c")
		time.Sleep(time.Hour)
		assert.Len(t, alone.Stats().Queues, 2, "the private subscription has ended with its consumer")
	})
}

func TestAFailoverEndsABackupAndTheNextWaitsForTheNewLeader(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg := backupConfig(t)
		cfg.Bind = ""
		set := startTrio(t, cfg)
		client := set.client("a", "b", "c")
		sendBallast(t, client)
		admin := client.Admin(set.stats().ID)
		_, err := backUpAround(within(t, time.Minute), admin, func() { set.stop(set.leader()) })
		assert.ErrorContains(t, err, "leader has changed")
		info, err := admin.Backup(soon(t), io.Discard, nil)
		require.NoError(t, err)
		assert.True(t, info.Replicated)
		assert.EqualValues(t, 1, info.Messages)
	})
}

// Keep every file: users have backups like it. For a new format, raise the number here and run
// the test with -update.
func TestStoredBackupsRestoreWhole(t *testing.T) {
	const current = "testdata/format-1.backup"
	resources := queues(QueueConfig{MaxDeliveries: 3, DedupWindow: 10 * 365 * 24 * time.Hour}, "orders")
	resources.Topics, resources.Subscriptions = topics("prices.#").Topics, []Subscription{{Name: "s", Topic: "prices.tea"}}
	if _, err := os.Stat(current); err != nil && *storedUpdate {
		n := storedOpen(t, t.TempDir(), "node", resources)
		send(t, n, orders, "tea", "milk")
		send(t, n, Topic("prices.tea"), "3.50")
		require.NoError(t, n.Send(soon(t), orders, urgent("first", 9)))
		require.NoError(t, n.Post(soon(t), Queue("elsewhere"), codec.Text("posted")))
		require.NoError(t, os.WriteFile(current, backUp(t, n.Admin(n.ID())), 0o600))
	}
	paths, err := filepath.Glob("testdata/*.backup")
	require.NoError(t, err)
	require.Contains(t, paths, filepath.FromSlash(current))
	for i, path := range paths {
		file, err := os.ReadFile(path)
		require.NoError(t, err)
		dir, name := t.TempDir(), fmt.Sprint("node", i)
		info, err := Restore(soon(t), bytes.NewReader(file), filepath.Join(dir, name), nil)
		require.NoError(t, err)
		assert.EqualValues(t, 5, info.Messages)
		n := storedOpen(t, dir, name, Resources{})
		assert.Equal(t, info.Node, n.ID())
		assert.Equal(t, []string{"first", "tea", "milk"}, browse(t, n, orders))
		assert.Equal(t, []string{"3.50"}, receiveAll(t, consume(t, n, Topic("prices.tea"), ConsumerConfig{Subscription: "s", Durable: true})))
		assert.Equal(t, map[string]int64{"": 1}, storedOutbox(n))
	}
}

// A send is confirmed once it is in a majority's logs, which is before the leader's copy has it.
func TestAReplicaSetsBackupHasTheSendThatWasJustConfirmed(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		set := startTrio(t, Config{Resources: queues(QueueConfig{}, "orders"), Authorize: allowAll})
		leader := set.running[set.leader()]
		for sent := range 30 {
			send(t, leader, orders, "x")
			info, err := leader.Admin(leader.ID()).Backup(soon(t), io.Discard, nil)
			require.NoError(t, err)
			require.EqualValues(t, sent+1, info.Messages)
		}
	})
}

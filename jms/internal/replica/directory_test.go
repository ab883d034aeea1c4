package replica

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/skeinmq/skein/jms/internal/raftlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/storetest"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// withReplica opens the directory as replica a does at its start, and closes it after use.
func withReplica(fs vfs.FS, use func(d directory, f *files)) error {
	r, err := Open(Config{Machine: machineOn(fs), Dir: testDir, Name: "a", Logger: silence})
	if err != nil {
		return err
	}
	m := r.current.Load()
	use(r.dir, &m.files)
	return errors.Join(m.close(), r.lock.Close())
}

// foundSet has replica a found its replica set, unless it has a copy.
func foundSet(t *testing.T, fs vfs.FS) {
	require.NoError(t, withReplica(fs, func(d directory, f *files) {
		require.False(t, f.lost, "a power cut is no damage")
		if f.copy == nil {
			require.NoError(t, d.found(f, threeSeats(f.self.ID), func() string { return "new" }))
		}
	}))
}

var oldMessages = map[string]string{"z1": "old"}

// diskWithHome returns a disk with the directory of an ordinary node that was never closed.
func diskWithHome(t *testing.T) *storetest.CrashFS {
	disk := storetest.NewCrashFS()
	s, err := store.Open(testDir, store.Options{FS: disk})
	require.NoError(t, err)
	defer s.Close()
	var b store.Batch
	b.Set(schema.IdentityKey.Key(), []byte("old"))
	b.Set([]byte("z1"), []byte("old"))
	require.NoError(t, errors.Join(s.Apply(&b), s.Sync()))
	return synced(disk)
}

func requireFounded(t *testing.T, fs vfs.FS, home string, messages map[string]string) {
	t.Helper()
	require.NoError(t, withReplica(fs, func(d directory, f *files) {
		require.NotNil(t, f.copy)
		require.Equal(t, home, f.copy.table.Home)
		require.Equal(t, threeSeats(f.self.ID), f.copy.table.Seats)
		require.Equal(t, []uint64{f.self.ID, 2, 3}, f.copy.config.GetVoters())
		require.Equal(t, raftlog.State{Term: 1, Commit: 1}, f.log.State())
		require.Equal(t, messages, messagesIn(t, f.copy))
		require.False(t, f.hasHome || store.Exists(fs, testDir))
		generations, err := d.generations()
		require.NoError(t, err)
		require.Equal(t, []uint64{f.self.Generation}, generations)
	}))
}

func TestAFoundingThatLosesPowerIsDoneOrCanBeDoneAgain(t *testing.T) {
	t.Parallel()
	disk := storetest.NewCrashFS()
	for _, fs := range powerCuts(disk, 1, func(fs vfs.FS) { foundSet(t, fs) }) {
		foundSet(t, fs)
		requireFounded(t, synced(fs), "new", map[string]string{})
	}
	requireFounded(t, synced(disk), "new", map[string]string{})
}

func TestAFoundingThatLosesPowerNeverLosesTheHomeThatItAdopts(t *testing.T) {
	t.Parallel()
	disk := diskWithHome(t)
	for _, fs := range powerCuts(disk, 2, func(fs vfs.FS) { foundSet(t, fs) }) {
		foundSet(t, fs)
		requireFounded(t, synced(fs), "old", oldMessages)
	}
	requireFounded(t, synced(disk), "old", oldMessages)
}

func TestPowerCanFailAgainWhileAHalfAdoptedHomeIsPutBack(t *testing.T) {
	t.Parallel()
	disk := diskWithHome(t)
	require.NoError(t, withReplica(disk, func(d directory, _ *files) {
		require.NoError(t, store.Move(disk, testDir, d.copyPath(adoptedGeneration)))
	}))
	reopen := func(fs vfs.FS) {
		require.NoError(t, withReplica(fs, func(_ directory, f *files) { require.True(t, f.hasHome) }))
	}
	for _, fs := range powerCuts(disk, 2, reopen) {
		reopen(fs)
		require.Equal(t, oldMessages, ordinaryMessages(t, fs))
	}
}

func TestAHomeIsPutBackIfItCannotBecomeACopy(t *testing.T) {
	disk, refusal := diskWithHome(t), errors.New("no room")
	require.NoError(t, withReplica(disk, func(d directory, f *files) {
		d.OpenStore = func(string) (store.Store, error) { return nil, refusal }
		require.ErrorIs(t, d.found(f, threeSeats(f.self.ID), nil), refusal)
	}))
	require.Equal(t, oldMessages, ordinaryMessages(t, synced(disk)))
}

// ordinaryMessages opens the directory as an ordinary node does.
func ordinaryMessages(t *testing.T, fs vfs.FS) map[string]string {
	s, err := store.Open(testDir, store.Options{FS: fs})
	require.NoError(t, err)
	defer s.Close()
	return messagesIn(t, s)
}

// loggedMessages are the messages that usedDisk has whole, in its copy or its log.
var loggedMessages = map[string]string{"z1": "old", "z2": "committed", "z3": "not known to be committed"}

// usedDisk returns the disk of a replica whose log is ahead of its copy, and ends in the
// middle of a write.
func usedDisk(t *testing.T) (_ *storetest.CrashFS, id uint64) {
	disk := diskWithHome(t)
	foundSet(t, disk)
	half := func() []*pb.Entry { return []*pb.Entry{{Data: []byte{format, firstChunk, 9: 1, 0, 1}}} }
	require.NoError(t, withReplica(disk, func(_ directory, f *files) {
		id = f.self.ID
		require.NoError(t, f.log.Append(raftlog.State{Term: 3, Commit: 2}, slices.Concat(
			numbered(2, 2, slices.Concat(writeOf("z2", []byte(loggedMessages["z2"]), 20), half())...),
			numbered(4, 3, slices.Concat([]*pb.Entry{{}}, writeOf("z3", []byte(loggedMessages["z3"]), 30), half())...))))
		require.NoError(t, f.log.Sync())
	}))
	return disk, id
}

func TestTheDirectoryOfAnotherReplicaIsRefused(t *testing.T) {
	disk, _ := usedDisk(t)
	_, err := Open(Config{Machine: machineOn(disk), Dir: testDir, Name: "b", Logger: silence})
	require.ErrorIs(t, err, wire.Invalid)
	require.ErrorContains(t, err, "of replica a, not b")
	require.NoError(t, withReplica(disk, func(_ directory, f *files) { require.NotNil(t, f.copy) }))
}

func TestAReplicaThatHasLostAFileStartsAsANewReplicaWhereverThePowerFails(t *testing.T) {
	t.Parallel()
	whole, id := usedDisk(t)
	for _, lost := range []string{"log", "log/mark", "log/00000001.segment", "state.1", "state.1/skein.data"} {
		disk := synced(whole)
		path := disk.PathJoin(testDir, replicaName, lost)
		require.NoError(t, errors.Join(disk.RemoveAll(path), store.SyncDir(disk, disk.PathDir(path))))
		requireStranger := func(fs vfs.FS) {
			require.NoError(t, withReplica(fs, func(d directory, f *files) {
				require.Nil(t, f.copy, lost)
				require.NotEqual(t, id, f.self.ID, lost)
				require.Zero(t, f.log.State())
				require.True(t, f.lost, "or else it might found an empty set")
				if strings.HasPrefix(lost, logName) {
					require.True(t, store.Exists(fs, d.path(damagedName, "state.1")), lost)
				}
			}))
		}
		for _, fs := range powerCuts(disk, 1, requireStranger) {
			requireStranger(fs)
		}
	}
}

func TestACopyThatTheLogDoesNotGoOnFromIsDamage(t *testing.T) {
	whole, _ := usedDisk(t)
	for _, at := range []position{{Index: 7, Term: 3}, {Index: 4, Term: 2}, {}} {
		disk := synced(whole)
		require.NoError(t, withReplica(disk, func(_ directory, f *files) {
			var b store.Batch
			at.save(&b)
			require.NoError(t, f.copy.Apply(&b))
		}))
		require.NoError(t, withReplica(disk, func(_ directory, f *files) { require.True(t, f.lost && f.copy == nil, at) }))
	}
}

func TestFilesThatWereSetAsideAreNotReplacedByOnesWithNoCopy(t *testing.T) {
	disk, _ := usedDisk(t)
	for range 2 {
		require.NoError(t, disk.Remove(disk.PathJoin(testDir, replicaName, logName, "mark")))
		require.NoError(t, withReplica(disk, func(d directory, f *files) {
			require.True(t, f.lost && store.Exists(disk, d.path(damagedName, "state.1")))
		}))
	}
}

func TestAReplicaThatIsDiscardedIsWholeOrBlankWhereverThePowerFails(t *testing.T) {
	disk, id := usedDisk(t)
	survivors := powerCuts(disk, 4, func(fs vfs.FS) { require.NoError(t, directory{machineOn(fs), testDir}.discard()) })
	for _, fs := range survivors {
		require.NoError(t, withReplica(fs, func(d directory, f *files) {
			require.Equal(t, f.self.ID == id, f.copy != nil)
			require.False(t, f.lost)
			require.False(t, d.has(discardedName), "it may be as large as the home")
		}))
	}
}

func TestInspectTellsOfTheLogsEndAndAppliesNothing(t *testing.T) {
	disk, id := usedDisk(t)
	d, err := Inspect(t.Context(), machineOn(disk), testDir)
	require.NoError(t, err)
	require.Equal(t, Description{Home: "old", Replica: "a", Replicas: []string{"a", "b", "c"}, Term: 3, Index: 6, Written: 30}, d)
	require.NoError(t, withReplica(disk, func(_ directory, f *files) {
		require.Equal(t, id, f.self.ID)
		require.Equal(t, oldMessages, messagesIn(t, f.copy))
	}))
}

func TestARecoveryThatLosesPowerCanBeRunAgain(t *testing.T) {
	t.Parallel()
	disk, _ := usedDisk(t)
	var refused int
	for _, fs := range powerCuts(disk, 2, func(fs vfs.FS) {
		_, err := Recover(t.Context(), machineOn(fs), testDir)
		require.NoError(t, err)
	}) {
		if err := withReplica(synced(fs), func(_ directory, f *files) {
			require.False(t, f.lost)
			if !f.hasHome {
				require.Equal(t, oldMessages, messagesIn(t, f.copy), "no replica runs with what may not be committed")
			}
		}); err != nil {
			require.ErrorContains(t, err, "recovery was interrupted")
			refused++
		}
		if _, err := Recover(t.Context(), machineOn(fs), testDir); err != nil {
			require.ErrorIs(t, err, wire.NotFound, "as when it had finished")
		}
		fs = synced(fs)
		require.False(t, directory{machineOn(fs), testDir}.has(replicaName))
		require.Equal(t, loggedMessages, ordinaryMessages(t, fs))
	}
	require.Positive(t, refused)
}

func TestARecoveryThatIsCancelledCanBeRunAgain(t *testing.T) {
	disk, _ := usedDisk(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Recover(ctx, machineOn(disk), testDir)
	require.ErrorIs(t, err, context.Canceled)
	_, err = Recover(t.Context(), machineOn(disk), testDir)
	require.NoError(t, err)
	require.Equal(t, loggedMessages, ordinaryMessages(t, disk))
}

func TestARecoveredHomeCanFoundAnotherSet(t *testing.T) {
	disk, _ := usedDisk(t)
	sets := map[string]bool{}
	for range 2 {
		require.NoError(t, withReplica(disk, func(_ directory, f *files) { sets[f.copy.table.Set] = true }))
		_, err := Recover(t.Context(), machineOn(disk), testDir)
		require.NoError(t, err)
		foundSet(t, disk)
		requireFounded(t, disk, "old", loggedMessages)
	}
	require.Len(t, sets, 2, "a replica of the old set must not replicate with the new")
}

func TestRecoverRefusesADirectoryWithNoCopyOrInUse(t *testing.T) {
	disk := storetest.NewCrashFS()
	recoverIt := func() error {
		_, err := Recover(t.Context(), machineOn(disk), testDir)
		return err
	}
	require.ErrorContains(t, recoverIt(), "not the directory of a replica")
	require.NoError(t, withReplica(disk, func(directory, *files) { require.ErrorIs(t, recoverIt(), store.ErrLocked) }))
	require.ErrorContains(t, recoverIt(), "has no copy")
}

// As when someone has restored an ordinary node's backup into the directory.
func TestRecoverLeavesADirectoryWithBothACopyAndAHomeAsItIs(t *testing.T) {
	disk, id := usedDisk(t)
	other, err := store.Open("/other", store.Options{FS: disk})
	require.NoError(t, err)
	require.NoError(t, errors.Join(other.Close(), store.Move(disk, "/other", testDir)))
	for range 2 {
		_, err = Recover(t.Context(), machineOn(disk), testDir)
		require.ErrorIs(t, err, wire.Invalid)
	}
	require.Empty(t, ordinaryMessages(t, disk))
	require.NoError(t, withReplica(disk, func(_ directory, f *files) { require.Equal(t, id, f.self.ID) }))
}

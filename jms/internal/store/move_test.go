package store

import (
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/storetest"
)

const lowerDir = testDir + "/further/down"

func createWithPushes(t *testing.T, fs vfs.FS, dir string, count uint64) {
	s, err := Open(dir, Options{FS: fs})
	require.NoError(t, err)
	for n := range count {
		require.NoError(t, push(s, n, workSize))
	}
	require.NoError(t, s.Close())
}

func claimOnce(t *testing.T, fs vfs.FS) {
	lock, err := Claim(fs, testDir)
	require.NoError(t, err)
	require.NoError(t, lock.Close())
}

// requireNoStoreOpens checks what keeps an older version from starting an empty store.
func requireNoStoreOpens(t *testing.T, fs vfs.FS) {
	t.Helper()
	_, err := Open(testDir, Options{FS: fs})
	require.ErrorIs(t, err, ErrDamaged)
	require.False(t, Exists(fs, testDir))
}

func TestAClaimedDirectoryIsLocked(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	lock, err := Claim(vfs.Default, dir)
	require.NoError(t, err)
	_, err = Claim(vfs.Default, dir)
	require.ErrorIs(t, err, ErrLocked)
	_, err = Open(dir, Options{})
	require.ErrorIs(t, err, ErrLocked)
	require.NoError(t, lock.Close())
	lock, err = Claim(vfs.Default, dir)
	require.NoError(t, err)
	require.NoError(t, lock.Close())
}

func TestAClaimOutlastsAPowerLossOrCanBeMadeAgain(t *testing.T) {
	disk := storetest.NewCrashFS()
	for _, fs := range powerCuts(disk, 8, func() {}, func(fs vfs.FS) { claimOnce(t, fs) }) {
		claimOnce(t, fs)
		requireNoStoreOpens(t, fs.CrashClone(vfs.CrashCloneCfg{}))
	}
	requireNoStoreOpens(t, disk.CrashClone(vfs.CrashCloneCfg{}))
}

func TestClaimLeavesAStoreAsItIs(t *testing.T) {
	fs := vfs.NewMem()
	createWithPushes(t, fs, testDir, 3)
	claimOnce(t, fs)
	synced, err := readSyncRecord(fs, testDir)
	require.NoError(t, err)
	require.EqualValues(t, 3, synced)
	requirePushed(t, testDir, Options{FS: fs}, 3)

	require.NoError(t, fs.Remove(fs.PathJoin(testDir, syncRecordName)))
	claimOnce(t, fs)
	require.True(t, Exists(fs, testDir))
	require.ErrorIs(t, Move(fs, testDir, lowerDir), ErrDamaged)

	writeFile(t, fs, fs.PathJoin(testDir, syncRecordName), appendField(nil, Version+1))
	_, err = Claim(fs, testDir)
	require.ErrorIs(t, err, ErrNewerFormat)
}

func TestAfterClaimAStoreWhoseCreationWasCutShortIsWholeOrGone(t *testing.T) {
	for _, fs := range powerCuts(storetest.NewCrashFS(), 2, func() {}, func(fs vfs.FS) { createWithPushes(t, fs, testDir, 0) }) {
		claimOnce(t, fs)
		if Exists(fs, testDir) {
			require.NoError(t, Move(fs, testDir, lowerDir))
			requirePushed(t, lowerDir, Options{FS: fs}, 0)
		}
		requireNoStoreOpens(t, fs)
	}
}

func TestAStoreThatIsMovedIsWholeWhereverAPowerLossLeavesIt(t *testing.T) {
	disk := storetest.NewCrashFS()
	createWithPushes(t, disk, testDir, 3)
	for _, move := range [][2]string{{testDir, lowerDir}, {lowerDir, testDir}} {
		from, to := move[0], move[1]
		survivors := powerCuts(disk, 6, func() {}, func(fs vfs.FS) { require.NoError(t, Move(fs, from, to)) })
		for i, fs := range survivors {
			require.True(t, Exists(fs, from) || Exists(fs, to))
			if i >= len(survivors)-6 {
				require.False(t, Exists(fs, from), "Move has returned")
			}
			for _, dir := range move {
				if Exists(fs, dir) {
					synced, err := readSyncRecord(fs, dir)
					require.NoError(t, err)
					require.EqualValues(t, 3, synced, "or else a loss would not show")
					requirePushed(t, dir, Options{FS: fs}, 3)
				}
			}
			_, err := readSyncRecord(fs, from)
			require.NoError(t, err)
		}
	}
}

func TestMoveLeavesOnlyAClaimBehind(t *testing.T) {
	dir := t.TempDir()
	createWithPushes(t, vfs.Default, dir, 3)
	require.NoError(t, Move(vfs.Default, dir, filepath.Join(dir, "down")))
	names, err := vfs.Default.List(dir)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"down", lockName, syncRecordName}, names)
	requirePushed(t, filepath.Join(dir, "down"), Options{}, 3)
}

func TestAMoveThatFailsLosesNothingAndIsNotDamage(t *testing.T) {
	for failing := 1; ; failing++ {
		disk, ops := storetest.NewCrashFS(), 0
		createWithPushes(t, disk, testDir, 3)
		err := Move(hooked(disk, func(op errorfs.Op) error {
			// A reserve that stays does no harm, and the parents may be closed to it.
			if op.Kind == errorfs.OpFileClose || op.Kind == errorfs.OpRemove || !strings.HasPrefix(op.Path, testDir) {
				return nil
			}
			ops++
			if ops == failing {
				return &fs.PathError{Op: "any", Path: op.Path, Err: syscall.EIO}
			}
			return nil
		}), testDir, lowerDir)
		if ops < failing {
			require.NoError(t, err)
			return
		}
		require.ErrorIs(t, err, syscall.EIO)
		require.NotErrorIs(t, err, ErrDamaged)
		survivor, dir := disk.CrashClone(vfs.CrashCloneCfg{}), lowerDir
		if !Exists(survivor, dir) {
			dir = testDir
		}
		require.True(t, Exists(survivor, dir))
		requirePushed(t, dir, Options{FS: survivor}, 3)
	}
}

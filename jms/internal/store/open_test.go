package store

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/storetest"
)

func TestSecondOpenIsLockedOut(t *testing.T) {
	const inChild = "SKEIN_TEST_LOCKED_DIR"
	refused := func(dir string) {
		_, err := Open(dir, Options{})
		require.ErrorIs(t, err, ErrLocked)
		require.ErrorContains(t, err, dir)
	}
	if dir := os.Getenv(inChild); dir != "" {
		refused(dir)
		return
	}
	dir := t.TempDir()
	s, err := Open(dir, Options{})
	require.NoError(t, err)
	refused(dir)
	if link := filepath.Join(t.TempDir(), "link"); os.Symlink(dir, link) == nil {
		refused(link)
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inChild+"="+dir)
	out, err := child.CombinedOutput()
	require.NoError(t, err, "%s", out)

	require.NoError(t, s.Close())
	s, err = Open(dir, Options{})
	require.NoError(t, err)
	require.NoError(t, s.Close())
}

func TestLackOfPermissionIsNeitherALockNorDamage(t *testing.T) {
	mem := vfs.NewMem()
	require.NoError(t, mustOpen(t, mem).Close())
	for _, kind := range []errorfs.OpKind{errorfs.OpLock, errorfs.OpOpen, errorfs.OpCreate, errorfs.OpList} {
		_, err := Open(testDir, Options{FS: hooked(mem, func(op errorfs.Op) error {
			if op.Kind == kind {
				return &fs.PathError{Op: "open", Path: op.Path, Err: syscall.EACCES}
			}
			return nil
		})})
		require.ErrorIs(t, err, fs.ErrPermission)
		require.NotErrorIs(t, err, ErrLocked)
		require.NotErrorIs(t, err, ErrDamaged)
	}
}

func TestNewerFormatIsRefusedBeforeAnyWrite(t *testing.T) {
	mem := vfs.NewMem()
	require.NoError(t, mustOpen(t, mem).Close())
	writeFile(t, mem, mem.PathJoin(testDir, syncRecordName), appendField(nil, Version+1))
	_, err := Open(testDir, Options{FS: hooked(mem, func(op errorfs.Op) error {
		require.False(t, writes(op), "wrote %s", op.Path)
		return nil
	})})
	require.ErrorIs(t, err, ErrNewerFormat)
	require.NotErrorIs(t, err, ErrDamaged)
}

func TestOlderFormatIsMarkedAsThisOneBeforeOpenReturns(t *testing.T) {
	mem := vfs.NewCrashableMem()
	s := mustOpen(t, mem)
	require.NoError(t, push(s, 0, 10))
	require.NoError(t, s.Close())
	name := mem.PathJoin(testDir, syncRecordName)
	writeFile(t, mem, name, appendField(appendField(nil, 1), 1))

	s = mustOpen(t, mem)
	defer s.Close()
	require.Equal(t, encodeSyncRecord(1), readFile(t, mem.CrashClone(vfs.CrashCloneCfg{}), name))
	n, err := pushed(t, s, 10)
	require.NoError(t, err)
	require.EqualValues(t, 1, n)
}

func TestForeignFilesAreLeftAlone(t *testing.T) {
	mem := vfs.NewMem()
	require.NoError(t, mem.MkdirAll(mem.PathJoin(testDir, "lost+found"), 0o700))
	names := []string{"LOCK", "000002.log", "notes.txt"}
	for _, name := range names {
		writeFile(t, mem, mem.PathJoin(testDir, name), []byte(name))
	}
	require.NoError(t, mustOpen(t, mem).Close())
	require.NoError(t, mustOpen(t, mem).Close())
	for _, name := range names {
		require.Equal(t, name, string(readFile(t, mem, mem.PathJoin(testDir, name))))
	}
}

func FuzzParseSyncRecord(f *testing.F) {
	f.Add(encodeSyncRecord(7))
	f.Add(appendField(nil, Version+1))
	f.Fuzz(func(t *testing.T, b []byte) {
		if synced, err := parseSyncRecord(b); err == nil {
			require.Equal(t, encodeSyncRecord(synced)[fieldSize:], b[fieldSize:syncRecordSize])
		}
	})
}

func TestADirectoryThatAKilledProcessMadeSurvivesALaterPowerFailure(t *testing.T) {
	disk := storetest.NewCrashFS()
	require.NoError(t, disk.MkdirAll("data", 0o700)) // and the process is killed before it syncs
	require.NoError(t, MakeDir(disk, "data/below"))
	_, err := disk.CrashClone(vfs.CrashCloneCfg{}).Stat("data/below")
	require.NoError(t, err)
}

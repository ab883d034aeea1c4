package jms

import (
	"archive/zip"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/storetest"
)

// unpack returns a directory with the contents of an archive.
func unpack(t *testing.T, name string) (dir string) {
	dir = t.TempDir()
	archive, err := zip.OpenReader(name)
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(dir, archive))
	require.NoError(t, archive.Close())
	return dir
}

// The archive has two nodes of format 1 that each posted two messages, and crashed
// when one of those had moved to a lane that had no send stream yet. The node "own" is
// their home itself, and the lane of "remote" is for the node "home".
func TestLaneThatACrashLeftWithNoSendStreamIsRepaired(t *testing.T) {
	dir := unpack(t, "testdata/lanes-with-no-stream.zip")
	own := storedOpen(t, dir, "own", Resources{})
	require.NoError(t, own.Flush(soon(t)))
	assert.Equal(t, []string{"high", "low"}, browse(t, own, orders))

	remote, home := storedOpen(t, dir, "remote", Resources{}), storedOpen(t, dir, "home", Resources{})
	assert.Equal(t, map[string]int64{"": 1, home.ID(): 1}, storedOutbox(remote))
	require.NoError(t, remote.Connect(home.Endpoints()[0]))
	require.NoError(t, remote.Flush(soon(t)))
	assert.Equal(t, []string{"high", "low"}, browse(t, home, orders))
}

func TestUpgradeSurvivesAPowerCutAtAnyPoint(t *testing.T) {
	mem, random := storetest.NewCrashFS(), rand.New(rand.NewPCG(1, 1))
	copyInto(t, mem, os.DirFS(unpack(t, "testdata/format-1.zip")+"/node"))
	var mu sync.Mutex
	var survivors []*storetest.CrashFS
	watched := errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose && !strings.Contains(op.Path, "reserve") {
			mu.Lock()
			defer mu.Unlock()
			survivors = append(survivors, mem.Survivor(random))
		}
		return nil
	}))

	type contents struct {
		outbox              map[string]int64
		orders, deadLetters []string
		bodies              int64
	}
	look := func(disk vfs.FS) contents {
		n := startOn(t, pebbleOn(t, disk), Config{})
		defer n.Close()
		return contents{storedOutbox(n), browse(t, n, orders), browse(t, n, deadLetters), queueStats(n, "bodies").Messages}
	}
	want := look(watched)
	require.Len(t, want.outbox, 2, "one post is bound to a home, and one is not")
	require.Greater(t, len(survivors), 20)
	for i, survivor := range survivors {
		require.Equal(t, want, look(survivor), "after write %d", i)
	}
}

// copyInto makes files the synced contents of the directory that pebbleOn opens.
func copyInto(t *testing.T, disk vfs.FS, files fs.FS) {
	syncDir := func(dir string) {
		d, err := disk.OpenDir(dir)
		require.NoError(t, err)
		require.NoError(t, d.Sync())
		require.NoError(t, d.Close())
	}
	require.NoError(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		target := path.Join("data", name)
		defer syncDir(path.Dir(target))
		if entry.IsDir() {
			return disk.MkdirAll(target, 0o700)
		}
		from, err := files.Open(name)
		require.NoError(t, err)
		defer from.Close()
		to, err := disk.Create(target, vfs.WriteCategoryUnspecified)
		require.NoError(t, err)
		defer to.Close()
		_, err = io.Copy(to, from)
		require.NoError(t, err)
		return to.Sync()
	}))
}

package store

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/storetest"
)

func TestAFillThatIsCutShortDoesNotOpenAndCanBeRunAgain(t *testing.T) {
	const dir = "restored"
	fs, random := storetest.NewCrashFS(), rand.New(rand.NewPCG(1, 1))
	var cut []*storetest.CrashFS
	write := func(s Store) error {
		cut = append(cut, fs.Survivor(random))
		setValues(t, s, 0, 10)
		err := s.Sync()
		cut = append(cut, fs.Survivor(random))
		setValues(t, s, 10, 20)
		return err
	}
	requireWhole := func(fs vfs.FS) {
		s, err := Open(dir, Options{FS: fs})
		require.NoError(t, err)
		defer s.Close()
		count, err := countValues(t, mustSnapshot(t, s))
		require.NoError(t, err)
		require.EqualValues(t, 20, count)
	}
	require.NoError(t, Fill(fs, dir, write))
	requireWhole(fs.Survivor(random))
	for _, survivor := range cut[:2] {
		_, err := Open(dir, Options{FS: survivor})
		require.ErrorIs(t, err, errUnfinished)
		_, err = Claim(survivor, dir)
		require.ErrorIs(t, err, errUnfinished)
		require.NoError(t, Fill(survivor, dir, write))
		requireWhole(survivor)
	}
}

func TestAFillThatFailsLeavesTheDirectoryAsItWas(t *testing.T) {
	failure, mount := errors.New("failure"), t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(mount, lostAndFound), 0o700))
	for _, dir := range []string{mount, filepath.Join(mount, "new"), filepath.Join(mount, "new", "parents", "too") + "/"} {
		require.ErrorIs(t, Fill(vfs.Default, dir, func(s Store) error {
			setValues(t, s, 0, 3)
			assert.ErrorIs(t, Fill(vfs.Default, dir, nil), ErrLocked, "a second at once")
			return failure
		}), failure)
		names, err := vfs.Default.List(mount)
		require.NoError(t, err)
		assert.Equal(t, []string{lostAndFound}, names)
	}
}

func TestFillTouchesNoDirectoryThatHasFiles(t *testing.T) {
	for _, name := range []string{".hidden", dataName, syncRecordName} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		require.ErrorIs(t, Fill(vfs.Default, dir, nil), ErrNotEmpty)
		names, err := vfs.Default.List(dir)
		require.NoError(t, err)
		assert.Equal(t, []string{name}, names)
	}
}

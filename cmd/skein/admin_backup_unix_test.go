//go:build unix

package main

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABackupFollowsALinkWhoseTargetIsYetToBeMade(t *testing.T) {
	_, try := stoppedNode(t, "--queue", "q")
	here, there := t.TempDir(), t.TempDir()
	link := filepath.Join(here, "latest")
	require.NoError(t, os.Symlink(there, filepath.Join(here, "disk")))
	require.NoError(t, os.Symlink("disk/next", link))
	require.NoError(t, os.Symlink("monday", filepath.Join(there, "next")))
	for range 2 { // the second time the target exists
		succeeds(t, try("", "admin backup", link))
		assert.Equal(t, []string{"monday", "next"}, filesIn(t, there))
		succeeds(t, feed(t, "", "restore", filepath.Join(there, "monday"), "--check"))
	}

	// The link leads to a disk that is not mounted.
	require.NoError(t, os.RemoveAll(there))
	fails(t, try("", "admin backup", link), "cannot write")
}

func TestAHangupLeavesNoPartOfABackupOrOfARestore(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("the tests run under nohup, which their processes inherit")
	}
	file, dir := smallBackup(t), t.TempDir()
	restore, stdin := spawn(t, syscall.SIGHUP, "restore", "-", "--dir", dir)
	_, err := io.WriteString(stdin, file[:len(file)-1])
	require.NoError(t, err)
	restore.stderr.await(t, "restoring: ")
	assert.Equal(t, exitFailure, restore.stop().status)
	assert.Empty(t, filesIn(t, dir))

	backup, _ := spawn(t, syscall.SIGHUP, "admin", "backup", filepath.Join(dir, "file"), "--peer", "inproc://absent")
	require.Eventually(t, func() bool { return len(filesIn(t, dir)) > 0 }, time.Minute, 10*time.Millisecond)
	assert.Equal(t, exitFailure, backup.stop().status)
	assert.Empty(t, filesIn(t, dir))
}

func TestABackupAndARestoreOutliveTheReaderOfTheirProgress(t *testing.T) {
	_, addr := listen(t, "node", "--dir", t.TempDir(), "--queue", "q", "--admin")
	reader, closed, err := os.Pipe()
	require.NoError(t, err)
	defer closed.Close()
	require.NoError(t, reader.Close())
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	for _, args := range [][]string{{"admin", "backup", file, "--peer", addr}, {"restore", file, "--dir", filepath.Join(dir, "data")}} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
		cmd.Stderr = closed
		require.NoError(t, cmd.Run(), args)
	}
	assert.Equal(t, []string{"data", "file"}, filesIn(t, dir))

	var notes strings.Builder
	cmd := exec.CommandContext(t.Context(), os.Args[0], "admin", "backup", "-", "--peer", addr)
	cmd.Stdout, cmd.Stderr = closed, &notes
	require.Error(t, cmd.Run())
	assert.Contains(t, notes.String(), "broken pipe")
}

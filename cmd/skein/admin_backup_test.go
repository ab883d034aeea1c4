package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func filesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// smallBackup returns a backup of a stopped node whose queue q has "tea".
func smallBackup(t *testing.T) string {
	_, try := stoppedNode(t, "--queue", "q")
	succeeds(t, try("tea", "put queue:q"))
	got := try("", "admin backup - --json")
	assert.Contains(t, got.stderr, `"messages":1`)
	return succeeds(t, got)
}

func TestABackupOfARunningNodeReplacesAnEarlierOneAndRestores(t *testing.T) {
	_, addr := listen(t, "node", "--dir", t.TempDir(), "--queue", "q", "--admin")
	file, dir := writeFile(t, "SKEINBAK, an earlier one"), t.TempDir()
	succeeds(t, feed(t, "tea\nmilk\n", "put", "queue:q", "--peer", addr))
	got := feed(t, "", "admin", "backup", file, "--peer", addr)
	assert.Regexp(t, `^backed up to .*: node \w+ as of .*, with 2 messages in 1 queue \(`, succeeds(t, got))
	assert.Contains(t, got.stderr, "backing up: ")
	assert.Equal(t, []string{"file"}, filesIn(t, filepath.Dir(file)))
	written, err := os.Stat(file)
	require.NoError(t, err)
	if runtime.GOOS != "windows" {
		assert.Equal(t, os.FileMode(0o600), written.Mode())
	}

	assert.Contains(t, succeeds(t, feed(t, "", "restore", file, "--check")), "is whole")
	var result backupResult
	require.NoError(t, json.Unmarshal([]byte(succeeds(t, feed(t, "", "restore", file, "--dir", dir, "--json"))), &result))
	assert.Equal(t, []any{dir, int64(2), written.Size()}, []any{result.Dir, result.Messages, result.Bytes})
	fails(t, feed(t, "", "restore", file, "--dir", dir), "not empty")
	fails(t, feed(t, "", "restore", file, "--dir", file), "is no directory")
	assert.Equal(t, "tea\nmilk\n", succeeds(t, feed(t, "", "browse", "queue:q", "--dir", dir)))
}

func TestABackupThatFailsLeavesTheEarlierFileAlone(t *testing.T) {
	file := writeFile(t, "SKEINBAK, an earlier one")
	_, closed := listen(t, "node", "--dir", t.TempDir(), "--queue", "q")
	_, transient := listen(t, "node", "--queue", "q", "--admin")
	fails(t, feed(t, "", "admin", "backup", file, "--peer", closed), "not allowed to administer")
	fails(t, feed(t, "", "admin", "backup", file, "--peer", transient), "has no directory")
	fails(t, feed(t, "", "admin", "backup", filepath.Dir(file), "--peer", closed), "is a directory")
	fails(t, feed(t, "", "admin", "backup", filepath.Join(t.TempDir(), "missing", "file"), "--peer", closed), "cannot write")
	assert.Equal(t, []string{"file"}, filesIn(t, filepath.Dir(file)))
	kept, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, "SKEINBAK, an earlier one", string(kept))
}

func TestABackupReplacesNoOtherKindOfFile(t *testing.T) {
	_, try := stoppedNode(t, "--queue", "q")
	for _, text := range []string{"secret key\n", "S"} {
		file := writeFile(t, text)
		fails(t, try("", "admin backup", file), "exists, and is no Skein backup")
		kept, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, text, string(kept))
		assert.Equal(t, []string{"file"}, filesIn(t, filepath.Dir(file)))
	}
	succeeds(t, try("", "admin backup", writeFile(t, "")))
}

func TestRestoreRefusesABadFileAndLeavesNothing(t *testing.T) {
	file, parent := smallBackup(t), t.TempDir()
	dir := filepath.Join(parent, "data")
	for want, bad := range map[string]string{
		"it is empty":        "",
		"no Skein backup":    "[node]\ndir = 'data'\n",
		"like a gzip file":   "\x1f\x8b\x08",
		"like a zstd file":   "\x28\xb5\x2f\xfd" + file,
		"like a tar archive": "a.backup" + strings.Repeat("\x00", 249) + "ustar" + file,
		"truncated":          file[:len(file)-1],
		"their checksum":     strings.Replace(file, "tea", "tee", 1),
		"more bytes follow":  file + "\n",
	} {
		fails(t, feed(t, bad, "restore", "-", "--dir", dir), want)
		fails(t, feed(t, "", "restore", writeFile(t, bad), "--check"), want)
		assert.Empty(t, filesIn(t, parent))
	}
	assert.Equal(t, exitUsage, feed(t, file, "restore", "-").status)
	assert.Equal(t, exitUsage, feed(t, file, "restore", "-", "--check", "--dir", dir).status)
	succeeds(t, feed(t, file, "restore", "-", "--dir", dir))
	assert.Equal(t, "tea\n", succeeds(t, feed(t, "", "browse", "queue:q", "--dir", dir)))
}

func TestAnInterruptedRestoreLeavesNothing(t *testing.T) {
	file, dir := smallBackup(t), t.TempDir()
	stalled, release := io.Pipe()
	defer release.Close()
	restore := start(t, io.MultiReader(strings.NewReader(file[:len(file)-1]), stalled), "restore", "-", "--dir", dir)
	restore.stderr.await(t, "restoring: ")
	assert.Equal(t, exitInterrupted, restore.stop().status)
	assert.Empty(t, filesIn(t, dir))
}

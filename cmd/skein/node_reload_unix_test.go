//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// spawnNode starts a node as a process. Stopping the job sends it SIGTERM.
func spawnNode(t *testing.T, args ...string) (j *job, hangUp func()) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"node"}, args...)...)
	j = &job{interrupt: func() { _ = cmd.Process.Signal(syscall.SIGTERM) }, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &j.stdout, &j.stderr
	require.NoError(t, cmd.Start())
	go func() {
		defer close(j.done)
		_ = cmd.Wait() // the status says how it ended
		j.status = cmd.ProcessState.ExitCode()
	}()
	t.Cleanup(func() { j.wait() })
	return j, func() { require.NoError(t, cmd.Process.Signal(syscall.SIGHUP)) }
}

func TestSIGHUPReadsTheFilesOfTheFlagsAgain(t *testing.T) {
	users, password := writeFile(t, "ann:p"), writeFile(t, "p")
	node, hangUp := spawnNode(t, "--bind", anyPort, "--queue", "q", "--plain-users-file", users)
	put := []string{"put", "queue:q", "--peer", node.endpoint(t), "--plain-user", "bo", "--plain-password-file", password}
	assert.Equal(t, exitFailure, feed(t, "tea\n", put...).status)

	require.NoError(t, os.WriteFile(users, []byte("torn"), 0o600))
	hangUp()
	node.stderr.await(t, "the reload was refused.*--plain-users-file")
	require.NoError(t, os.WriteFile(users, []byte("bo:p"), 0o600))
	hangUp()
	node.stderr.await(t, "what=.--plain-users-file: removed ann; added bo.\n.*msg=reloaded")
	assert.Equal(t, exitOK, feed(t, "tea\n", put...).status)
	assert.Equal(t, exitOK, node.stop().status)
}

func TestSIGHUPWaitsForANodeThatIsStarting(t *testing.T) {
	path := filepath.Join(t.TempDir(), "node.toml")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	node, hangUp := spawnNode(t, "--config", path, "--bind", anyPort)
	pipe, err := os.OpenFile(path, os.O_WRONLY, 0) // which returns once the node reads its file
	require.NoError(t, err)
	hangUp()
	_, err = pipe.WriteString("queues.q = {}")
	require.NoError(t, err)
	require.NoError(t, pipe.Close())
	node.stderr.await(t, "is no regular file.*\n.*msg=reloaded")
	assert.Equal(t, exitOK, node.stop().status)
}

func TestAReloadDoesNotWaitForAPipeThatAFlagNames(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	node, hangUp := spawnNode(t, "--bind", anyPort, "--plain-users-file", path)
	require.NoError(t, os.WriteFile(path, []byte("ann:p"), 0o600))
	hangUp()
	node.stderr.await(t, "the reload was refused.*--plain-users-file.*can be read only once")
	assert.Equal(t, exitOK, node.stop().status)
}

func TestOnlyANodeRunsWithAListThatAdmitsNobody(t *testing.T) {
	users := writeFile(t, "#ann:p")
	node, _ := listen(t, "node", "--plain-users-file", users)
	assert.Contains(t, node.stop().stderr, "nobody is admitted")
	assert.Equal(t, exitFailure, skein(t.Context(), "reply", "--echo", "--bind", anyPort, "--plain-users-file", users).status)
}

// A closed terminal sends SIGHUP to the whole of "skein node 2>&1 | tee log".
func TestANodeOutlivesTheReaderOfItsLog(t *testing.T) {
	log, notes, err := os.Pipe()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), os.Args[0], "node", "--bind", anyPort, "--admin")
	cmd.Stderr = notes
	require.NoError(t, cmd.Start())
	require.NoError(t, notes.Close())
	var at string
	for lines := bufio.NewScanner(log); at == "" && lines.Scan(); {
		_, at, _ = strings.Cut(lines.Text(), "listening on ")
	}
	require.NoError(t, log.Close())

	require.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
	succeeds(t, skein(t.Context(), "admin", "reload", "--peer", at))
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, cmd.Wait())
}

func TestAdminReloadTellsTheOutcome(t *testing.T) {
	path := writeFile(t, "queues.old = {}")
	_, at := listen(t, "node", "--config", path, "--admin")
	reload := func(text string, flags ...string) outcome {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return skein(t.Context(), append([]string{"admin", "reload", "--peer", at}, flags...)...)
	}
	assert.Regexp(t, "^changed: queue:new: declared\nneeds a restart: node.dir\nno longer in the file, and kept: queue:old\nreloaded node \\w+: 1 change, 0 connections ended\n$",
		succeeds(t, reload("queues.new = {}\nnode.dir = 'data'")))
	assert.Regexp(t, `^{"node":"\w+","reloaded":true,"errors":\[\],"changed":\[\],"needs_restart":\[\],"undeclared":\["queue:old"\],"warnings":\[\],"disconnected":0}\n$`,
		succeeds(t, reload("queues.new = {}", "--json")))

	got := reload("colour = 1\nsize = 2", "--json")
	assert.Equal(t, exitFailure, got.status)
	assert.Regexp(t, ":1: colour: unknown key.*\n.*:2: size: unknown key.*nothing has changed.\n$", got.stderr)
	var result reloadResult
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &result))
	assert.False(t, result.Reloaded)
	assert.Len(t, result.Errors, 2)

	assert.Contains(t, reload("", "--peer", "tcp://127.0.0.1:1").stderr, "one --peer at a time")
	assert.Contains(t, skein(t.Context(), "admin", "reload", "--dir", t.TempDir()).stderr, "only a running node")
	_, closed := listen(t, "node")
	assert.Contains(t, skein(t.Context(), "admin", "reload", "--peer", closed).stderr, "not allowed to administer")
}

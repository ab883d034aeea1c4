//go:build unix

package main

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// spawn starts the command as a process, whose input stays open.
func spawn(t *testing.T, signal os.Signal, args ...string) (*job, io.Writer) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	j := &job{interrupt: func() { _ = cmd.Process.Signal(signal) }, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &j.stdout, &j.stderr
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	go func() {
		defer close(j.done)
		_ = cmd.Wait() // the status says how it ended
		j.status = cmd.ProcessState.ExitCode()
	}()
	t.Cleanup(func() { j.wait() })
	return j, stdin
}

func TestASignalEndsAWaitForInputCleanly(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		recv, _ := spawn(t, signal, "recv", "pull", "--bind", anyPort)
		send, stdin := spawn(t, signal, "send", "push", "--connect", recv.endpoint(t))
		_, err := io.WriteString(stdin, "whole\nunfinis")
		require.NoError(t, err)
		recv.stdout.await(t, "whole\n")
		assert.Equal(t, outcome{}, send.stop())
		assert.Equal(t, "whole\n", succeeds(t, recv.stop()))
	}
}

func TestASignalInMidStreamLeavesNoGap(t *testing.T) {
	recv, addr := listen(t, "recv", "pull")
	send, stdin := spawn(t, os.Interrupt, "send", "push", "--connect", addr)
	lines := numbered(100000)
	go func() { _, _ = io.WriteString(stdin, lines) }() // it fails once send has gone
	recv.stdout.await(t, "^0")
	succeeds(t, send.stop())
	assert.True(t, strings.HasPrefix(lines, succeeds(t, recv.stop())))
}

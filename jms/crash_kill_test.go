package jms

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	crashRole = flag.String("crash-role", "", "internal: the role of a child process")
	crashDir  = flag.String("crash-dir", "", "internal: the directory that the children share")
	crashLife = flag.Int("crash-life", 0, "internal: the number of a child process")
)

func TestKilledProcessesLoseAndRepeatNothing(t *testing.T) {
	if *crashRole != "" {
		go func() { // a child must not outlive a parent that was itself killed
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(1)
		}()
		n := crashProcesses{t, *crashDir}.reopen(*crashRole)
		crashLoad{n, *crashLife, func(line string) { fmt.Println(line) }}.run(t.Context(), *crashRole)
		t.Fatal(n.Err())
	}
	dir, err := os.MkdirTemp("", "jms") //nolint:usetesting // t.TempDir is too long for a socket's path
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	runCrashes(t, crashProcesses{t, dir})
}

// crashProcesses runs each role in a process, which reports on its output.
type crashProcesses struct {
	t   *testing.T
	dir string
}

func (p crashProcesses) launch(role string, life int, report func(string)) func() {
	self, err := os.Executable()
	require.NoError(p.t, err)
	cmd := exec.CommandContext(p.t.Context(), self,
		"-test.run=^"+p.t.Name()+"$", "-crash-role", role, "-crash-dir", p.dir, "-crash-life", strconv.Itoa(life))
	_, err = cmd.StdinPipe()
	require.NoError(p.t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(p.t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(p.t, cmd.Start())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			report(lines.Text())
		}
	}()
	return func() {
		assert.NoError(p.t, cmd.Process.Kill())
		<-done
		assert.Error(p.t, cmd.Wait())
	}
}

func (p crashProcesses) reopen(role string) *Node {
	cfg := crashConfig(role, "ipc://"+filepath.Join(p.dir, "link"))
	cfg.Dir = filepath.Join(p.dir, role)
	n, err := Open(cfg)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { assert.NoError(p.t, n.Close()) })
	return n
}

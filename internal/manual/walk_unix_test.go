//go:build unix

package manual

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// A step is one shell block of a page, with the heading that it stands under.
type step struct{ heading, script string }

func steps(t *testing.T, page string) (all []step) {
	heading := ""
	text := read(t, filepath.Join(testenv.Root(), "docs", page))
	for _, match := range regexp.MustCompile("(?ms)^## ([^\n]*)|^```sh\n(.*?)```").FindAllStringSubmatch(text, -1) {
		if match[1] != "" {
			heading = match[1]
		} else {
			all = append(all, step{heading, match[2]})
		}
	}
	return all
}

// A shell is one bash that runs a page's blocks one at a time, so that a test can act between them.
type shell struct {
	t      *testing.T
	in     io.Writer
	done   *os.File // gets a line after each block
	lines  *bufio.Reader
	output string // the path of the standard output and error
}

// newShell starts a shell in the working directory. Its jobs end with the test.
func newShell(t *testing.T) *shell {
	done, report, err := os.Pipe()
	require.NoError(t, err)
	defer report.Close()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	defer output.Close()

	const loop = `while IFS= read -r -d '' block; do eval "$block" < /dev/null; echo >&3; done`
	cmd := exec.CommandContext(t.Context(), "bash", "-eu", "-o", "pipefail", "-c", "trap 'echo failed >&3' EXIT; "+loop)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = output, output, []*os.File{report}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		_ = done.Close()
	})
	return &shell{t: t, in: in, done: done, lines: bufio.NewReader(done), output: output.Name()}
}

// run runs a block that must not fail, and returns what it printed.
func (s *shell) run(script string) string {
	s.t.Helper()
	before := len(read(s.t, s.output))
	_, err := fmt.Fprint(s.in, script, "\x00")
	require.NoError(s.t, err)
	require.NoError(s.t, s.done.SetReadDeadline(time.Now().Add(2*time.Minute)))
	line, err := s.lines.ReadString('\n')
	printed := read(s.t, s.output)[before:]
	require.NoError(s.t, err, "%s\n%s", script, printed)
	require.Equal(s.t, "\n", line, "%s\n%s", script, printed)
	return printed
}

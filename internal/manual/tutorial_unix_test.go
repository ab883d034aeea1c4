//go:build unix

package manual

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// The test plays a reader who has a clone. It saves each file, types each command,
// presses Ctrl-C where the page says so, and compares what is printed with the page.
func TestTheTutorialWorksAsWritten(t *testing.T) {
	testenv.OnlyInCI(t, "builds Skein afresh for a new module")
	testenv.Program(t, "bash")
	t.Setenv("CLONE", testenv.Root())
	t.Setenv("GOWORK", "off")
	t.Setenv("GOSUMDB", "off") // Skein's go.sum has vouched for what is in the module cache
	ctx, cancel := context.WithTimeout(t.Context(), 9*time.Minute)
	defer cancel()

	parent, here := t.TempDir(), relocator(t)
	shop := filepath.Join(parent, "shop")
	servers := map[string]*terminal{}
	printed, leader, killed := "", "", ""
	for i, b := range blocksOf(t, tutorialPage) {
		if strings.Contains(b.prose, "Press Ctrl-C in terminal 1") {
			servers["a"].pressCtrlC()
		}
		if strings.Contains(b.prose, "Press Ctrl-C in the leader's terminal") {
			servers[leader].pressCtrlC()
			delete(servers, leader)
			killed = leader
		}
		argument, startsServer := strings.CutPrefix(b.code, "go run ./server")
		switch {
		case b.language == "go":
			write(t, filepath.Join(shop, tutorialFile(t, b)), here(b.code))
		case i == 0:
			openTerminal(ctx, t, parent, b.code).finish()
		case startsServer:
			name := cmp.Or(strings.TrimSpace(argument), "a")
			servers[name] = openTerminal(ctx, t, shop, b.code)
			printed = servers[name].readLine()
			require.Equal(t, "server "+name+" is ready\n", printed)
		case b.language == "sh":
			printed = openTerminal(ctx, t, shop, strings.ReplaceAll(b.code, "/path/to/skein", `"$CLONE"`)).finish()
		case strings.HasPrefix(b.code, "the leader is "):
			// One server is asked, since two may differ for a moment if the leader changes.
			leader = cmp.Or(servers["a"], servers["b"]).readLeaderOtherThan(killed)
		default:
			require.Equal(t, b.code, printed, b.prose)
		}
	}
	require.NotEmpty(t, killed, "the tutorial kills a leader")
}

// A terminal runs one shell block, as a process group that ends with the test.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	output *bufio.Reader // the standard output and error
}

func openTerminal(ctx context.Context, t *testing.T, dir, script string) *terminal {
	cmd := exec.CommandContext(ctx, "bash", "-eu", "-c", script)
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	term := &terminal{t: t, cmd: cmd, output: bufio.NewReader(output)}
	t.Cleanup(func() { _, _ = term.wait() }) // ctx has ended by then
	return term
}

// wait returns the rest of the output, once every process in the terminal has exited.
func (term *terminal) wait() (string, error) {
	rest, _ := io.ReadAll(term.output) // this fails only if wait was called before
	return string(rest), term.cmd.Wait()
}

// finish waits for a block that must succeed, and returns what the block printed.
func (term *terminal) finish() string {
	printed, err := term.wait()
	require.NoError(term.t, err, "%s\n%s", term.cmd, printed)
	return printed
}

// pressCtrlC kills the terminal's processes. The servers catch no signal, so SIGKILL does
// what SIGINT would, and works even if the test was started with SIGINT ignored.
func (term *terminal) pressCtrlC() {
	require.NoError(term.t, term.cmd.Cancel())
	_, err := term.wait()
	require.Error(term.t, err)
}

func (term *terminal) readLine() string {
	line, err := term.output.ReadString('\n')
	require.NoError(term.t, err, "%s\n%s", term.cmd, line)
	return line
}

// readLeaderOtherThan waits until a server names a leader that is not the given one.
func (term *terminal) readLeaderOtherThan(killed string) string {
	for {
		line := term.readLine()
		require.Regexp(term.t, "^the leader is [abc]\n$", line)
		if leader := strings.Fields(line)[3]; leader != killed {
			return leader
		}
	}
}

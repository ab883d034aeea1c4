//go:build unix

package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/socket/security"
)

// installSkein builds the command, and puts it on the PATH.
func installSkein(t *testing.T) {
	testenv.Program(t, "bash")
	bin := filepath.Dir(testenv.BuildSkein(t, testenv.Root()))
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func TestShellSamples(t *testing.T) {
	installSkein(t)
	t.Run("repairing", func(t *testing.T) {
		t.Parallel()
		out := bash(t, t.TempDir(), relocator(t)(strings.Join(samples(t, "repairing.md", "sh"), "")))
		assert.Equal(t, 2, strings.Count(out, "placed\n"), "before and after the repair of the stopped node")
		assert.Contains(t, out, `"dead_origin":"queue:orders"`)
	})
	t.Run("monitoring", func(t *testing.T) {
		t.Parallel()
		testenv.Program(t, "curl")
		out := bash(t, t.TempDir(), relocator(t)(samples(t, "monitoring.md", "sh")[0])+stopJob)
		assert.Contains(t, out, "ok\nskein_queue_messages{")
	})
	t.Run("inspecting", func(t *testing.T) {
		t.Parallel()
		out := bash(t, t.TempDir(), relocator(t)(strings.Join(samples(t, "inspecting.md", "sh"), ""))+stopJob)
		assert.Regexp(t, `\ndelayed +order-2 `, out)
		assert.Contains(t, out, "\n80.5\n80.5\n80.5\n")
		assert.Equal(t, 2, strings.Count(out, "dropped 1 message from queue:orders\n"))
	})
	t.Run("backup", func(t *testing.T) {
		t.Parallel()
		testenv.Program(t, "gzip")
		out := bash(t, t.TempDir(), relocator(t)(strings.Join(samples(t, "backup.md", "sh"), "")))
		assert.Contains(t, out, `"messages":3`)
		assert.Contains(t, out, "\n1\n2\n3\n")
	})
	t.Run("command", func(t *testing.T) {
		t.Parallel()
		blocks := samples(t, "command.md", "sh")
		require.Len(t, blocks, 3)
		assert.Equal(t, "1\n2\n3\n", bash(t, t.TempDir(), relocator(t)(blocks[0])+"wait"))
		assert.Contains(t, bash(t, t.TempDir(), relocator(t)(blocks[1])+stopJob), `"body":"3"}`+"\n1\n2\n3\n")
		assert.Equal(t, "hello\n", bash(t, t.TempDir(), relocator(t)(blocks[2])+stopJob))
	})
	t.Run("replication", func(t *testing.T) {
		t.Parallel()
		out := bash(t, t.TempDir(), relocator(t)(strings.Join(samples(t, "replication.md", "sh"), "")))
		assert.Contains(t, out, " leader ")
		assert.Contains(t, out, "\n1\n2\n3\n4\n")
	})
	t.Run("security", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		bash(t, dir, samples(t, "security.md", "sh")[0])
		_, err := security.ReadSecretKey(filepath.Join(dir, "server.key"))
		assert.NoError(t, err)
	})
	t.Run("configuration", func(t *testing.T) {
		t.Parallel()
		dir, here := writeExample(t)
		client := here("skein admin list --peer tcp://127.0.0.1:7400 --plain-user ops --plain-password-file password.txt\n")
		write(t, filepath.Join(dir, "users.txt"), "ops:sesame")
		assert.Contains(t, bash(t, dir, background(samples(t, "configuration.md", "sh")[0])+client+stopJob), "queue:ticker")
	})
	for protocol, library := range map[string]string{"stomp": "stomp", "amqp": "pika"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			python, dir, here, page := testenv.Python(t, library), t.TempDir(), relocator(t), protocol+".md"
			write(t, filepath.Join(dir, "client.py"), here(samples(t, page, "python")[0]))
			script := "mkfifo log; exec 3<>log\n" + strings.TrimSpace(here(samples(t, page, "sh")[0])) + " 2>&3 &\n" +
				"grep -q '" + protocol + " at' log\n" + python + " client.py\n" + stopJob
			assert.Equal(t, samples(t, page, "text")[0], bash(t, dir, script), "what the page says that the program prints")
		})
	}
}

const stopJob = "kill $!; wait $!"

// background leaves a script's last command running.
func background(script string) string { return strings.TrimSpace(script) + " &\n" }

// bash runs a script that must not fail, and returns its standard output.
func bash(t *testing.T, dir, script string) string {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(soon(t), "bash", "-eu", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &stdout, &stderr, 10*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())
	defer func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }() // the jobs of a script that failed
	require.NoError(t, cmd.Wait(), "%s\n%s", &stdout, &stderr)
	return stdout.String()
}

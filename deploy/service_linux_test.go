package deploy

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestTheUnitIsValidAndRunsANode(t *testing.T) {
	t.Parallel()
	// The unit's paths move into a directory of the test's, beside the command.
	root := filepath.Dir(testenv.BuildSkein(t, testenv.Root()))
	nodeFile, stateDir, unitFile := filepath.Join(root, "node.toml"), filepath.Join(root, "state"), filepath.Join(root, "skein.service")
	unit := strings.NewReplacer("/usr/local/bin", root, "/etc/skein", root, "/var/lib/skein", stateDir).Replace(read(t, "skein.service"))
	write(t, unitFile, unit)
	require.NoError(t, os.Mkdir(stateDir, 0o700))

	t.Run("passes systemd's checks", func(t *testing.T) {
		analyze := testenv.Program(t, "systemd-analyze")
		// An unknown key or value gets only a warning, which names the unit's file.
		assert.NotContains(t, run(t, analyze, "verify", unitFile), "skein.service")
		run(t, analyze, "security", "--offline=true", "--threshold=20", unitFile) // an exposure of 2.0 out of 10
	})

	t.Run("starts, reloads and stops a node", func(t *testing.T) {
		const base = "node.bind = 'tcp://127.0.0.1:*'\nmetrics.bind = '127.0.0.1:*'\n"
		write(t, nodeFile, base)
		log, err := os.Create(filepath.Join(root, "log"))
		require.NoError(t, err)
		defer log.Close()
		node := commands(t, unit, "ExecStart")[0]
		node.Stderr = log
		require.NoError(t, node.Start())
		defer node.Wait()         //nolint:errcheck // it has been checked, unless the test failed
		defer node.Process.Kill() //nolint:errcheck // likewise

		await := func(path, want string) {
			t.Helper()
			require.EventuallyWithT(t, func(check *assert.CollectT) {
				addresses := matches(`metrics at (\S+)\n`, read(t, log.Name()))
				require.Len(check, addresses, 1, read(t, log.Name()))
				status, body := get("http://" + addresses[0] + path)
				assert.Equal(check, http.StatusOK, status)
				assert.Contains(check, body, want)
			}, timeout, 10*time.Millisecond)
		}
		reload := func() error {
			for _, step := range commands(t, strings.ReplaceAll(unit, "$MAINPID", strconv.Itoa(node.Process.Pid)), "ExecReload") {
				if err := step.Run(); err != nil {
					return err
				}
			}
			return nil
		}
		await("/readyz", "ok")
		assert.FileExists(t, filepath.Join(stateDir, "skein.lock"))

		write(t, nodeFile, base+"[queues.orders")
		require.Error(t, reload())
		write(t, filepath.Join(root, "users"), "ann")
		write(t, nodeFile, base+"server.plain_users_file = 'users'")
		require.Error(t, reload())
		write(t, nodeFile, base+"[queues.orders]")
		require.NoError(t, reload())
		await("/metrics", `queue="orders"`)

		require.NoError(t, node.Process.Signal(syscall.SIGTERM))
		assert.NoError(t, node.Wait(), "or systemd would count a stop as a failure")
	})
}

// commands returns the commands that a unit has under a key, in order.
func commands(t *testing.T, unit, key string) (all []*exec.Cmd) {
	for line := range strings.Lines(unit) {
		if command, found := strings.CutPrefix(line, key+"="); found {
			args := strings.Fields(command)
			cmd := exec.CommandContext(t.Context(), testenv.Program(t, args[0]), args[1:]...)
			cmd.Dir = "/" // as for a service
			all = append(all, cmd)
		}
	}
	require.NotEmpty(t, all, key)
	return all
}

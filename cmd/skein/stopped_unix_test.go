//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestTheCommandsInAConflictsErrorLetTheNodeStart(t *testing.T) {
	testenv.Program(t, "bash")
	file := func(storage, kind, topic string) string {
		return writeFile(t, fmt.Sprintf(`queues."it's $(odd)".storage = %q
			exchanges."a\u00a0b'\\".kind = %q
			topics.'t.#' = {}
			subscriptions = [{name = 'a b', client_id = '-c*', topic = %q}]`, storage, kind, topic))
	}
	dir, _ := stoppedNode(t, "--config", file("durable", "direct", "t.#"))
	changed := file("transient", "fanout", "t.a")
	refused := feed(t, "", "node", "--config", changed, "--dir", dir)
	require.Equal(t, exitFailure, refused.status)

	self, err := os.Executable()
	require.NoError(t, err)
	commands := regexp.MustCompile(`stopped: (skein .*)\n`).FindAllStringSubmatch(refused.stderr, -1)
	require.Len(t, commands, 3, refused.stderr)
	for _, command := range commands {
		out, err := exec.CommandContext(t.Context(), "bash", "-c", `skein() { "$0" "$@"; }; `+command[1], self).CombinedOutput()
		require.NoError(t, err, "%s: %s", command[1], out)
	}
	node, _ := listen(t, "node", "--config", changed, "--dir", dir)
	succeeds(t, node.stop())
}

func TestRootLeavesAnotherUsersDirectoryAlone(t *testing.T) {
	dir, try := stoppedNode(t)
	if os.Geteuid() != 0 {
		succeeds(t, try("", "admin list")) // only root can give a directory away
		return
	}
	require.NoError(t, os.Chown(filepath.Join(dir, storeName), 1234, 1234))
	assert.Contains(t, try("", "admin list").stderr, "belongs to user 1234")
}

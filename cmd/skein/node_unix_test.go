//go:build unix

package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPutRidesOutRestartsOfItsHomeWithNoDuplicate(t *testing.T) {
	t.Parallel()
	// A short name, since the path of a Unix socket is limited.
	dir, err := os.MkdirTemp("", "skein") //nolint:usetesting // see above
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	h := home{t: t, addr: "ipc://" + filepath.Join(dir, "s")}
	args := []string{"node", "--dir", filepath.Join(dir, "data"), "--queue", "q", "--bind", h.addr}
	r, w := io.Pipe()
	defer w.Close()
	put := start(t, r, "put", "queue:q", "--peer", h.addr)

	// A write ends as put reads its last lines, so each signal comes in mid-stream.
	lines := numbered(6000)
	part := len(lines) / 3
	for i, signal := range []os.Signal{os.Kill, syscall.SIGTERM, os.Interrupt} {
		node, _ := spawn(t, signal, args...)
		node.endpoint(t)
		_, err := io.WriteString(w, lines[i*part:][:part])
		require.NoError(t, err)
		if got := node.stop(); signal != os.Kill {
			succeeds(t, got)
		}
	}
	start(t, nil, args...)
	require.NoError(t, w.Close())
	succeeds(t, put.wait())
	got := h.do("", "browse queue:q")
	require.Equal(t, 6000, strings.Count(got, "\n"))
	assert.Equal(t, lines, got)
}

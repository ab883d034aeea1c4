package main

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	serveIfAsked()
	m.Run()
}

func TestARunWritesOnlyItsOwnTableAndLeavesNoFiles(t *testing.T) {
	o := options{Rounds: 1, Duration: time.Millisecond, Dir: t.TempDir(), Write: true, Docs: t.TempDir()}
	require.NoError(t, os.WriteFile(o.page(), []byte("sockets"+beginMark+"old"+endMark+"rest"), 0o644))
	var out strings.Builder
	require.NoError(t, o.run(t.Context(), &out, io.Discard))

	assert.Regexp(t, `\| 256 \| default, not synced \| [1-9]`, out.String())
	page, err := os.ReadFile(o.page())
	require.NoError(t, err)
	assert.Equal(t, "sockets"+beginMark+"\n\n"+out.String()+"\n"+endMark+"rest", string(page))
	left, err := os.ReadDir(o.Dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

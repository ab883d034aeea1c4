package metrics

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// The linter sees only a package's own imports. This test follows them to the end.
func TestAProgramLinksOnlyTheLibrariesThatItUses(t *testing.T) {
	const (
		module     = "github.com/skeinmq/skein/"
		node       = module + "jms"
		pebble     = "github.com/cockroachdb/pebble"
		memberlist = "github.com/hashicorp/memberlist"
		prometheus = "github.com/prometheus"
		otel       = "go.opentelemetry.io"
		otelSDK    = "go.opentelemetry.io/otel/sdk"
	)
	// Go's test cache cannot see what another process reads.
	require.NoError(t, filepath.WalkDir(testenv.Root(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	}))

	for packages, want := range map[string][]string{
		"pattern/...":        nil,
		"metrics":            {node, pebble, prometheus},
		"metrics/rpcmetrics": {prometheus},
		"tracing/rpctrace":   {otel},
		"tracing/jmstrace":   {node, pebble, prometheus, otel},       // Pebble imports Prometheus
		"config":             {node, pebble, memberlist, prometheus}, // shows that the test finds them
	} {
		list := exec.CommandContext(t.Context(), "go", "list", "-deps", module+packages)
		list.Stderr = os.Stderr
		out, err := list.Output()
		require.NoError(t, err)
		deps := strings.Fields(string(out))
		require.NotEmpty(t, deps, packages)

		linked := slices.DeleteFunc([]string{node, pebble, memberlist, prometheus, otel, otelSDK}, func(library string) bool {
			return !slices.ContainsFunc(deps, func(dep string) bool { return strings.HasPrefix(dep+"/", library+"/") })
		})
		assert.ElementsMatch(t, want, linked, packages)
	}
}

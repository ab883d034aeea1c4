package metrics

import (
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

	for packages, want := range map[string][]string{
		"pattern/...":        nil,
		"metrics":            {node, pebble, prometheus},
		"metrics/rpcmetrics": {prometheus},
		"tracing/rpctrace":   {otel},
		"tracing/jmstrace":   {node, pebble, prometheus, otel},       // Pebble imports Prometheus
		"config":             {node, pebble, memberlist, prometheus}, // shows that the test finds them
	} {
		deps := strings.Fields(testenv.Go(t, testenv.Root(), "list", "-deps", module+packages))
		require.NotEmpty(t, deps, packages)

		linked := slices.DeleteFunc([]string{node, pebble, memberlist, prometheus, otel, otelSDK}, func(library string) bool {
			return !slices.ContainsFunc(deps, func(dep string) bool { return strings.HasPrefix(dep+"/", library+"/") })
		})
		assert.ElementsMatch(t, want, linked, packages)
	}
}

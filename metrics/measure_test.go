package metrics

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func collectors(t *testing.T) []prometheus.Collector {
	push := pattern.NewPush(socket.Config{})
	t.Cleanup(func() { _ = push.Close() })
	return []prometheus.Collector{Socket("s", push), Node(open(t, jms.Config{}))}
}

func TestNamesKeepToPrometheusConventions(t *testing.T) {
	for _, c := range collectors(t) {
		problems, err := testutil.CollectAndLint(c)
		require.NoError(t, err)
		assert.Empty(t, problems)
	}
}

func TestTheManualNamesEveryMetricAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../docs/operations.md")
	require.NoError(t, err)
	documented, exposed := map[string]bool{}, map[string]bool{}
	for _, name := range regexp.MustCompile(`skein_\w+`).FindAllString(string(page), -1) {
		documented[name] = true
	}
	for _, c := range collectors(t) {
		for key := range scrape(t, c) {
			exposed[strings.Fields(key)[0]] = true
		}
	}
	assert.Equal(t, exposed, documented)
}

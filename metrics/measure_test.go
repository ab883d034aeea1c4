package metrics

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/promise"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/stomp"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func collectors(t *testing.T) []prometheus.Collector {
	push := pattern.NewPush(socket.Config{})
	t.Cleanup(func() { _ = push.Close() })
	node := open(t, jms.Config{Resources: jms.Resources{Queues: map[string]jms.QueueConfig{"q": {}}}})
	listener, err := stomp.Listen(node, stomp.Config{Bind: []string{"127.0.0.1:*"}})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	bridge, err := stomp.OpenBridge(t.Context(), node, gateway.Config{
		Name: "b", URL: strings.Replace(listener.Endpoints()[0], "tcp:", "stomp:", 1), Out: []gateway.Out{{From: jms.Queue("q"), To: "/queue/r"}},
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = bridge.Close() })
	return []prometheus.Collector{Socket("s", push), Node(node), Stomp(listener), Bridge("b", bridge)}
}

func TestMetricsKeepTheirPromises(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors(t)...)
	families, err := registry.Gather()
	require.NoError(t, err)
	var facts []string
	for _, family := range families {
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		facts = append(facts, fmt.Sprintf("%s{%s}", family.GetName(), strings.Join(labels, ",")))
	}
	promise.Keep(t, "metrics", facts)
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

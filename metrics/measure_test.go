package metrics

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/discovery"
	"github.com/skeinmq/skein/internal/promise"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/amqp"
	"github.com/skeinmq/skein/jms/gateway/stomp"
	"github.com/skeinmq/skein/metrics/gossipmetrics"
	"github.com/skeinmq/skein/metrics/rpcmetrics"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/socket"
)

func collectors(t *testing.T) []prometheus.Collector {
	push := pattern.NewPush(socket.Config{})
	t.Cleanup(func() { _ = push.Close() })
	node := open(t, jms.Config{Resources: jms.Resources{Queues: map[string]jms.QueueConfig{"q": {}}}})
	listener, err := stomp.Listen(node, stomp.Config{Bind: []string{"127.0.0.1:*"}})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	second, err := amqp.Listen(node, amqp.Config{Bind: []string{"127.0.0.1:*"}})
	require.NoError(t, err)
	t.Cleanup(func() { _ = second.Close() })
	bridge, err := stomp.OpenBridge(t.Context(), node, gateway.Config{
		Name: "b", URL: strings.Replace(listener.Endpoints()[0], "tcp:", "stomp:", 1), Out: []gateway.Out{{From: jms.Queue("q"), To: "/queue/r"}},
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = bridge.Close() })
	group, err := discovery.Join(discovery.Config{Bind: "127.0.0.1:*"})
	require.NoError(t, err)
	t.Cleanup(func() { _ = group.Close() })
	return []prometheus.Collector{gossipmetrics.Group(group), Socket("s", push), Node(node), Node(openReplica(t, "a")), Stomp(listener), AMQP(second), Bridge("b", bridge)}
}

// callCollectors returns those of rpcmetrics, with every metric that they can have.
func callCollectors(t *testing.T) (all []prometheus.Collector) {
	for _, c := range []*rpcmetrics.Collector{rpcmetrics.Client("c"), rpcmetrics.Server("s")} {
		call := &rpc.Call{Method: "m", Kind: rpc.KindBidiStream}
		require.NoError(t, c.Intercept(t.Context(), call, func(context.Context) error { return nil }))
		all = append(all, c)
	}
	return all
}

func TestMetricsKeepTheirPromises(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors(t)...)
	registry.MustRegister(callCollectors(t)...)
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
	for _, c := range append(collectors(t), callCollectors(t)...) {
		problems, err := testutil.CollectAndLint(c)
		require.NoError(t, err)
		assert.Empty(t, problems)
	}
}

func TestTheManualNamesEveryMetricAndNoOther(t *testing.T) {
	assert.Equal(t, exposed(t, collectors(t)), documented(t, "monitoring.md", `skein_\w+`))
}

func TestThePageOnCallsNamesTheirMetricsAndNoOther(t *testing.T) {
	assert.Equal(t, exposed(t, callCollectors(t)), documented(t, "call-monitoring.md", `skein_rpc_\w+`))
	assert.Subset(t, exposed(t, collectors(t)), documented(t, "call-monitoring.md", `skein_socket_\w+`))
}

func exposed(t *testing.T, collectors []prometheus.Collector) map[string]bool {
	names := map[string]bool{}
	for _, c := range collectors {
		for key := range scrape(t, c) {
			names[strings.Fields(key)[0]] = true
		}
	}
	return names
}

func documented(t *testing.T, page, pattern string) map[string]bool {
	text, err := os.ReadFile("../docs/" + page)
	require.NoError(t, err)
	names := map[string]bool{}
	for _, name := range regexp.MustCompile(pattern).FindAllString(string(text), -1) {
		names[name] = true
	}
	return names
}

package manual

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/discovery"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/metrics"
	"github.com/skeinmq/skein/metrics/gossipmetrics"
)

func TestMonitoringANodeInAProgram(t *testing.T) {
	node := home(t, jms.Config{})
	group, err := discovery.Join(discovery.Config{Bind: "127.0.0.1:*", Node: node})
	require.NoError(t, err)
	defer group.Close()

	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Node(node), gossipmetrics.Group(group))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", metrics.Healthz(node))
	mux.Handle("GET /readyz", metrics.Readyz(node))

	for path, want := range map[string]string{"/metrics": `skein_gossip_members{state="alive"} 1`, "/healthz": "ok\n", "/readyz": "ok\n"} {
		page := httptest.NewRecorder()
		mux.ServeHTTP(page, httptest.NewRequest(http.MethodGet, path, nil))
		assert.Contains(t, page.Body.String(), want)
	}
}

package gossipmetrics_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/skeinmq/skein/discovery"
	"github.com/skeinmq/skein/metrics/gossipmetrics"
)

func ExampleGroup() {
	group, err := discovery.Join(discovery.Config{Name: "till-1", Bind: "127.0.0.1:*"})
	if err != nil {
		log.Fatal(err)
	}
	defer group.Close()
	registry := prometheus.NewRegistry()
	registry.MustRegister(gossipmetrics.Group(group))

	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if strings.HasPrefix(line, "skein_gossip_member") {
			fmt.Print(line)
		}
	}
	// Output:
	// skein_gossip_member_up{member="till-1"} 1
	// skein_gossip_members{state="alive"} 1
	// skein_gossip_members{state="failed"} 0
}

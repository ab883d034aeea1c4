package metrics

import (
	"context"
	"fmt"
	"net/http"
	"strings"
)

// Healthz returns a handler for a liveness probe of a [jms.Node]. It answers 200 and "ok"
// while the node is healthy, and otherwise 503 and the cause, as one line of plain text.
func Healthz(node interface{ Healthy() error }) http.Handler {
	return probe(func(context.Context) error { return node.Healthy() })
}

// Readyz is like [Healthz] for a readiness probe: it says whether the node can take sends now.
func Readyz(node interface{ Ready(context.Context) error }) http.Handler { return probe(node.Ready) }

type probe func(context.Context) error

func (check probe) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	text := "ok"
	if err := check(r.Context()); err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		text = strings.Join(strings.Fields(err.Error()), " ")
	}
	fmt.Fprintln(w, text)
}

package config

import (
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/skeinmq/skein/internal/descriptor"
	"github.com/skeinmq/skein/internal/ratelog"
	"github.com/skeinmq/skein/metrics"
	"github.com/skeinmq/skein/metrics/gossipmetrics"
)

type metricsSection struct {
	place
	Bind bindAddress `toml:"bind,required"`
}

// serveMetrics starts the HTTP server of metrics and probes. It runs before the node is
// open.
func serveMetrics(s *Service, f *File, o *Options) error {
	section := f.doc.Metrics
	if o.Metrics != "" {
		section = new(metricsSection)
		if err := section.Bind.UnmarshalText([]byte(o.Metrics)); err != nil {
			return err
		}
	}
	if section == nil {
		return nil
	}
	listener, err := section.Bind.listen()
	if err != nil {
		return section.key("bind").errorf("serving metrics: %w", err)
	}
	s.registry = prometheus.NewRegistry()
	log, mux := slog.NewLogLogger(s.log.Handler(), slog.LevelWarn), http.NewServeMux()
	mux.Handle("GET /metrics", s.onceStarted(promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{ErrorLog: log, MaxRequestsInFlight: 8})))
	mux.Handle("GET /healthz", metrics.Healthz(s))
	mux.Handle("GET /readyz", metrics.Readyz(s))
	server := &http.Server{
		Handler: mux, ErrorLog: log, MaxHeaderBytes: 16 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	s.addresses["metrics"] = listener.Addr().String()
	s.onClose(server.Close)
	s.run("metrics", func() error { return server.Serve(&metricsListener{Listener: listener, log: s.log}) })
	return nil
}

func registerCollectors(s *Service, _ *File, _ *Options) error {
	if s.registry == nil {
		return nil
	}
	s.registry.MustRegister(metrics.Node(s.node), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.registry.MustRegister(s.collectors...)
	if s.group != nil {
		s.registry.MustRegister(gossipmetrics.Group(s.group))
	}
	return nil
}

// onceStarted makes requests wait until the service has started, so that no scrape lacks
// the series of a part.
func (s *Service) onceStarted(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-s.started:
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
			http.Error(w, "the node is starting", http.StatusServiceUnavailable)
		}
	})
}

// A metricsListener closes the connections for which no descriptor can be spared.
type metricsListener struct {
	net.Listener
	log      *slog.Logger
	refusals ratelog.Limiter
}

func (l *metricsListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		shortage := descriptor.AdmitControl(conn)
		if shortage == nil {
			return conn, nil
		}
		l.refusals.Warn(l.log, "refused a connection for metrics", "address", conn.RemoteAddr(), "cause", shortage)
		_ = conn.Close()
	}
}

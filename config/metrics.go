package config

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/skeinmq/skein/metrics"
)

type metricsSection struct {
	place
	Bind bindAddress `toml:"bind,required"`
}

func startMetrics(s *Service, f *File, o *Options) error {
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
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Node(s.node), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(s.collectors...)
	log, mux := slog.NewLogLogger(s.log.Handler(), slog.LevelWarn), http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorLog: log, MaxRequestsInFlight: 8}))
	server := &http.Server{
		Handler: mux, ErrorLog: log, MaxHeaderBytes: 16 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	s.addresses["metrics"] = listener.Addr().String()
	s.onClose(server.Close)
	s.run("metrics", func() error { return server.Serve(listener) })
	return nil
}

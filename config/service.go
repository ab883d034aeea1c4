package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/skeinmq/skein/discovery"
	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/jms"
)

// starters run in order, and what they start is closed in the opposite order. Each does
// nothing if its section is absent. The server of metrics is first, so that probes are
// answered while a large store opens and closes. Resources follow the node, so that they are
// in place before any link opens, unless the node is a member of a replica set. Discovery is
// the last part, so that a node is advertised only while all of it works.
var starters = []func(*Service, *File, *Options) error{
	serveMetrics, openNode, declareResources, startLinks, startBridges, startStomp, startAMQP, startDiscovery, registerCollectors,
}

// A Service is a node, and all else that a file has switched on. If any part
// stops by itself, the rest are closed.
type Service struct {
	node       *jms.Node
	config     jms.Config
	collectors []prometheus.Collector
	registry   *prometheus.Registry // nil unless metrics are served
	group      *discovery.Group
	log        *slog.Logger
	addresses  map[string]string

	// turn is held by Open, and then by each Reload.
	turn    *semaphore.Weighted
	inForce inForce

	ctx      context.Context // ends when the service starts to stop
	stop     context.CancelCauseFunc
	closers  []func() error
	running  sync.WaitGroup
	started  chan struct{} // closed once every starter has succeeded
	closed   chan struct{}
	closeErr error
}

// Open reads the node's keys, opens it with its resources, and starts the rest.
// It returns once all are listening, and links in the background. After an error
// nothing is left running.
//
// It logs the file's [File.Warnings], and each stored setting that it replaces.
// A stored resource that cannot take its declared settings is a [jms.ErrInUse],
// whose text says how to resolve it.
//
// A member of a replica set does not wait for a leader. It declares its resources in
// the background, and if the set refuses them it logs that as an error and runs on.
func (f *File) Open(o Options) (*Service, error) {
	o = o.clone()
	s := &Service{
		log:       cmp.Or(o.Node.Logger, slog.New(slog.DiscardHandler)),
		addresses: map[string]string{}, started: make(chan struct{}), closed: make(chan struct{}),
	}
	for _, warning := range f.Warnings(o) {
		s.logDoubt(warning)
	}
	if err := f.Check(o); err != nil {
		return nil, err
	}
	cfg, err := f.nodeConfig(o, s.logDoubt)
	if err != nil {
		return nil, err
	}
	s.config = cfg
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	if s.config.OnReload == nil {
		s.config.OnReload = func(ctx context.Context, _ *jms.Node) (jms.ReloadResult, error) { return s.Reload(ctx) }
	}
	rosters := f.doc.rosters(&o)
	s.inForce = inForce{
		file: f, options: o, values: f.values(&o, &cfg, rosters), rosters: rosters, server: trust.Of(cfg.Server), peers: f.Plan(o).Peers,
		bridges: map[name]*runningBridge{}, declared: f.resourceNames(&o),
	}
	if err := s.start(f, &o); err != nil {
		s.shutdown()
		return nil, err
	}
	close(s.started)
	context.AfterFunc(s.ctx, s.shutdown)
	return s, nil
}

func (s *Service) logDoubt(warning error) {
	s.log.Warn("a doubtful value in the configuration", "cause", warning)
}

func (s *Service) start(f *File, o *Options) error {
	s.turn = semaphore.NewWeighted(1)
	s.turn.TryAcquire(1) // an administrator may ask for a reload as soon as the node listens
	defer s.turn.Release(1)
	for _, start := range starters {
		if err := start(s, f, o); err != nil {
			s.stop(err)
			return err
		}
	}
	return nil
}

func openNode(s *Service, _ *File, _ *Options) (err error) {
	if s.node, err = jms.Open(s.config); err != nil {
		return err
	}
	s.onClose(s.node.Close)
	s.running.Go(func() {
		<-s.node.Done()
		s.stop(s.node.Err())
	})
	return nil
}

// Node returns the node, which the Service closes.
func (s *Service) Node() *jms.Node { return s.node }

// Group returns the discovery group, or nil if the file has no [discovery].
func (s *Service) Group() *discovery.Group { return s.group }

// Addresses returns where each part listens, by its section's name, such as
// "metrics". Several are parted by spaces. The node's own are its Endpoints.
func (s *Service) Addresses() map[string]string { return maps.Clone(s.addresses) }

// Done returns a channel that is closed when the service starts to stop: on
// Close, or because a part has stopped by itself.
func (s *Service) Done() <-chan struct{} { return s.ctx.Done() }

// Err returns why the service has stopped, which after Close is
// [net.ErrClosed], or nil.
func (s *Service) Err() error { return context.Cause(s.ctx) }

// Close stops every part, the node last, and waits for them. It may be called
// again.
func (s *Service) Close() error {
	s.stop(net.ErrClosed)
	<-s.closed
	return s.closeErr
}

// onClose is for a starter to say how its part ends.
func (s *Service) onClose(closer func() error) { s.closers = append(s.closers, closer) }

// run is for a starter whose part has a loop, which its closer must end. If the
// loop returns any sooner, the service stops with that as its cause.
func (s *Service) run(part string, loop func() error) {
	s.running.Go(func() {
		s.stop(fmt.Errorf("%s has stopped: %w", part, cmp.Or(loop(), net.ErrClosed)))
	})
}

func (s *Service) shutdown() {
	defer close(s.closed)
	_ = s.turn.Acquire(context.Background(), 1) // for good, and the context never ends
	for _, closer := range slices.Backward(s.closers) {
		s.closeErr = errors.Join(s.closeErr, closer())
	}
	s.running.Wait()
}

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

// starters run in order, and the parts that they start are closed in the opposite order.
// Each does nothing if its section is absent.
//
// The server of metrics is first, so that probes are answered while a large store opens and
// closes. Resources follow the node, so that they are in place before any link opens,
// unless the node is a replica. Discovery is the last part, so that a node is advertised
// only while all of it works.
var starters = []func(*Service, *File, *Options) error{
	serveMetrics, openNode, declareResources, startLinks, startBridges, startStomp, startAMQP, startDiscovery, registerCollectors,
}

// A Service is a running node, together with the other parts that its file switches on:
// listeners, bridges, metrics and discovery. If any part stops by itself, the rest are
// closed.
type Service struct {
	node       *jms.Node
	config     jms.Config
	collectors []prometheus.Collector
	registry   *prometheus.Registry // nil unless metrics are served
	group      *discovery.Group
	log        *slog.Logger
	addresses  map[string]string

	// reloading is a mutex that a context can stop waiting for. Open holds it, then each
	// Reload, and finally shutdown.
	reloading *semaphore.Weighted
	inForce   inForce

	ctx      context.Context // ends when the service starts to stop
	stop     context.CancelCauseFunc
	closers  []func() error
	running  sync.WaitGroup
	started  chan struct{} // closed once every starter has succeeded
	closed   chan struct{}
	closeErr error
}

// Open reads the node's keys, opens the node with its resources, and starts the other
// parts. It returns once all of them are listening. Links to peers are made in the
// background. After an error nothing is left running.
//
// Open logs the file's [File.Warnings], and each stored setting that it replaces. If a
// stored resource cannot take its declared settings, the error is a [jms.ErrInUse] whose
// text says how to resolve the conflict.
//
// A replica does not wait for its replica set to have a leader. It declares its resources
// in the background. If the replica set refuses them, the replica logs an error and keeps
// running.
func (f *File) Open(o Options) (*Service, error) {
	o = o.clone()
	s := &Service{
		log:       cmp.Or(o.Node.Logger, slog.New(slog.DiscardHandler)),
		addresses: map[string]string{}, started: make(chan struct{}), closed: make(chan struct{}),
	}
	for _, warning := range f.Warnings(o) {
		s.logWarning(warning)
	}
	if err := f.Check(o); err != nil {
		return nil, err
	}
	cfg, err := f.nodeConfig(o, s.logWarning)
	if err != nil {
		return nil, err
	}
	s.config = cfg
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	if s.config.OnReload == nil {
		s.config.OnReload = func(ctx context.Context, _ *jms.Node) (jms.ReloadResult, error) { return s.Reload(ctx) }
	}
	lists := f.doc.identityLists(&o)
	s.inForce = inForce{
		file: f, options: o, values: f.values(&o, &cfg, lists), lists: lists, server: trust.Of(cfg.Server), peers: f.Plan(o).Peers,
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

func (s *Service) logWarning(warning error) {
	s.log.Warn("a doubtful value in the configuration", "cause", warning)
}

func (s *Service) start(f *File, o *Options) error {
	s.reloading = semaphore.NewWeighted(1)
	s.reloading.TryAcquire(1) // an administrator may ask for a reload as soon as the node listens
	defer s.reloading.Release(1)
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

// Addresses returns where each part listens, by the name of its section, such as "metrics".
// If a part has several addresses, spaces separate them. For the node's own, call
// [jms.Node.Endpoints].
func (s *Service) Addresses() map[string]string { return maps.Clone(s.addresses) }

// Done returns a channel that is closed when the service starts to stop: on
// Close, or because a part has stopped by itself.
func (s *Service) Done() <-chan struct{} { return s.ctx.Done() }

// Err returns nil while the service runs, and then why it stopped. After Close that is
// [net.ErrClosed].
func (s *Service) Err() error { return context.Cause(s.ctx) }

// Close stops every part, the node last, and waits for them. It may be called
// again.
func (s *Service) Close() error {
	s.stop(net.ErrClosed)
	<-s.closed
	return s.closeErr
}

// onClose registers the function that closes a starter's part.
func (s *Service) onClose(closer func() error) { s.closers = append(s.closers, closer) }

// run runs a part's loop in the background. The part's closer must end the loop. If the
// loop returns any sooner, the service stops with the loop's error as its cause.
func (s *Service) run(part string, loop func() error) {
	s.running.Go(func() {
		s.stop(fmt.Errorf("%s has stopped: %w", part, cmp.Or(loop(), net.ErrClosed)))
	})
}

func (s *Service) shutdown() {
	defer close(s.closed)
	_ = s.reloading.Acquire(context.Background(), 1) // never released, and the context never ends
	for _, closer := range slices.Backward(s.closers) {
		s.closeErr = errors.Join(s.closeErr, closer())
	}
	s.running.Wait()
}

package jms

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/skeinmq/skein/internal/linking"
	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/offer"
	"github.com/skeinmq/skein/jms/internal/partition"
	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Open starts a node. It returns at once, and links in the background.
func Open(cfg Config) (*Node, error) {
	if cfg.OutboxMessages < 0 || cfg.OutboxBytes < 0 {
		return nil, wire.Invalid.Errorf("the outbox's limits cannot be negative")
	}
	if cfg.Replica != "" || len(cfg.Replicas) > 0 {
		return openMember(cfg, machine{})
	}
	if cfg.Dir == "" {
		return open(cfg, nil)
	}
	if replica.IsMembers(cfg.Dir) {
		return nil, wire.Invalid.Errorf("%s is the directory of a replica set's member: give it its replica name and the list of replicas or, if the set is lost, recover it", cfg.Dir)
	}
	disk, err := store.Open(cfg.Dir, store.Options{Logger: cfg.Logger})
	if err != nil {
		return nil, err
	}
	return open(cfg, disk)
}

func open(cfg Config, disk store.Store) (*Node, error) {
	n := newNode(&cfg)
	if err := n.openSides(n.homeConfig(&cfg, disk), n.linkConfig(&cfg)); err != nil {
		return nil, err
	}
	return n.run(&cfg)
}

func newNode(cfg *Config) *Node {
	n := &Node{
		log:       cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
		policy:    new(atomic.Pointer[policy]),
		intercept: cfg.Intercept,
		setsUser:  cfg.SetUserID,
		tracer:    cfg.Tracer,
		suspects:  semaphore.NewWeighted(suspectPlaces),
		closed:    make(chan struct{}),
		idPrefix:  "ID:" + rand.Text()[:16] + "-",
		conns:     map[string]*conn{},
		sender:    newSender(),
		consumers: map[*Consumer]struct{}{},
		called:    map[string]int{},
		setOffers: map[string]*offer.Set{}, awayOffers: map[string]*offer.Set{},
	}
	n.policy.Store(newPolicy(cfg))
	n.reloads.open(*cfg)
	n.callbacks.node, n.spanEnds.node = n, n
	n.linkHook = linking.NewHook(n.newLinker, func(scheme string) bool { return n.links.HasScheme(scheme) })
	n.sessionHook = session.NewHook(n.openSession)
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	n.planner = partition.NewPlanner(n.linking)
	return n
}

func (n *Node) homeConfig(cfg *Config, disk store.Store) home.Config {
	return home.Config{
		Planner: n.planner,
		Disk:    disk,
		Outbox:  wire.Queue{MaxMessages: cfg.OutboxMessages, MaxBytes: cfg.OutboxBytes},
		Logger:  n.log,
		Failed:  n.fail,
	}
}

func (n *Node) linkConfig(cfg *Config) link.Config {
	return link.Config{
		SetsUser: cfg.SetUserID, Server: cfg.Server, Client: cfg.Client, Keepers: link.NewKeepers(cfg.Server, cfg.Client), Insecure: cfg.Insecure,
		Logger: n.log, Up: n.up, Tried: n.notify,
	}
}

func (n *Node) fail(cause error) { n.stop(fmt.Errorf("the node has stopped: %w", cause)) }

// openSides opens the home, and the client's link to it.
func (n *Node) openSides(h home.Config, links link.Config) (err error) {
	if n.home, err = home.Open(h); err != nil {
		return err
	}
	if n.covers, err = loadCovers(n.home); err != nil {
		return errors.Join(err, n.home.Close())
	}
	links.Node, links.Durable = n.ID(), h.Disk != nil
	n.links = link.Open(links)
	if n.home.Draining() {
		n.drainer.start(n)
	}
	return nil
}

// run starts a node whose sides are open.
func (n *Node) run(cfg *Config) (*Node, error) {
	context.AfterFunc(n.ctx, n.shutdown)
	n.reloads.turn.Lock() // an administrator may ask as soon as the node listens
	err := n.start(cfg)
	n.reloads.turn.Unlock()
	if err != nil {
		_ = n.Close() // err says more
		return nil, err
	}
	n.started.Store(true)
	return n, nil
}

func (n *Node) start(cfg *Config) error {
	if n.member != nil {
		n.member.declare(cfg.Resources)
	} else if err := n.Declare(cfg.Resources); err != nil {
		return err
	}
	if cfg.Bind != "" {
		if _, err := n.Bind(cfg.Bind); err != nil {
			return err
		}
	}
	for _, endpoint := range cfg.Peers {
		if err := n.Connect(endpoint); err != nil {
			return err
		}
	}
	return nil
}

package jms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/partition"
	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Open starts a node. It returns at once, and links in the background.
func Open(cfg Config) (*Node, error) {
	if cfg.OutboxMessages < 0 || cfg.OutboxBytes < 0 {
		return nil, wire.Invalid.Errorf("the outbox's limits cannot be negative")
	}
	if cfg.Replica != "" || len(cfg.Replicas) > 0 {
		return openReplica(cfg, machine{})
	}
	if cfg.Dir == "" {
		return open(cfg, nil)
	}
	if replica.IsReplicaDir(cfg.Dir) {
		return nil, wire.Invalid.Errorf("%s is the directory of a replica: give it its replica name and the list of replicas or, if the replica set is lost, recover it", cfg.Dir)
	}
	disk, err := store.Open(cfg.Dir, store.Options{Logger: cfg.Logger})
	if err != nil {
		return nil, err
	}
	return open(cfg, disk)
}

func open(cfg Config, disk store.Store) (*Node, error) {
	n := newNode(&cfg)
	if err := n.assemble(&cfg, n.homeConfig(&cfg, disk), n.linkConfig(&cfg)); err != nil {
		return nil, err
	}
	return n.run(&cfg)
}

// newNode returns a node that has only the parts which all its layers share.
func newNode(cfg *Config) *Node {
	n := &Node{
		lifetime:        newLifetime(),
		log:             cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
		reconfiguration: newReconfiguration(*cfg),
		closed:          make(chan struct{}),
	}
	n.access = &accessControl{policy: new(atomic.Pointer[policy]), intercept: cfg.Intercept, setsUser: cfg.SetUserID, log: n.log}
	n.access.policy.Store(newPolicy(cfg.Authorize, cfg.Gateways))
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
		SetsUser: cfg.SetUserID, Server: cfg.Server, Client: cfg.Client, Security: link.NewSecurity(cfg.Server, cfg.Client), Insecure: cfg.Insecure,
		Logger: n.log,
	}
}

func (n *Node) fail(cause error) { n.stop(fmt.Errorf("the node has stopped: %w", cause)) }

// assemble opens the node's layers from the bottom up, and then the link to the node itself.
func (n *Node) assemble(cfg *Config, h home.Config, links link.Config) (err error) {
	if n.home, err = home.Open(h); err != nil {
		return err
	}
	if n.client, err = newClient(n.clientConfig(cfg)); err != nil {
		return errors.Join(err, n.home.Close())
	}
	n.server = n.newAdminServer(cfg)
	n.demux = &demux{
		lifetime: n.lifetime, log: n.log, access: n.access, planner: n.planner,
		client: n.client, home: n.home, server: n.server, handlers: map[*linkHandler]struct{}{},
	}
	links.Node, links.Durable, links.Up, links.Tried = n.ID(), h.Disk != nil, n.demux.up, n.client.dialEnded
	n.links = link.Open(links)
	n.client.links = n.links
	if n.home.Draining() {
		n.server.drainer.start()
	}
	return nil
}

func (n *Node) clientConfig(cfg *Config) clientConfig {
	c := clientConfig{lifetime: n.lifetime, id: n.ID(), log: n.log, access: n.access, planner: n.planner, tracer: cfg.Tracer, notes: n.home}
	if n.replica != nil {
		c.replica = &ownReplica{name: cfg.Replica, leadership: wire.Leadership{NoLeaderReason: "replica " + cfg.Replica + " is starting"}}
	}
	return c
}

func (n *Node) newAdminServer(cfg *Config) *adminServer {
	s := &adminServer{
		lifetime: n.lifetime, log: n.log, access: n.access, home: n.home, client: n.client,
		stats: n.stats, replicaSetStats: n.replicaSetStats, gossipMembers: n.gossipMembers,
		drainer: &drainer{lifetime: n.lifetime, home: n.home, client: n.client},
	}
	if n.term != nil {
		s.term = n.term.Term
	}
	if onReload := cfg.OnReload; onReload != nil {
		s.reloads.run = func(ctx context.Context) (ReloadResult, error) { return onReload(ctx, n) }
	}
	return s
}

// run starts a node that has been assembled.
func (n *Node) run(cfg *Config) (*Node, error) {
	context.AfterFunc(n.ctx, n.shutdown)
	n.server.reloads.mu.Lock() // an administrator may ask as soon as the node listens
	err := n.start(cfg)
	n.server.reloads.mu.Unlock()
	if err != nil {
		_ = n.Close() // err says more
		return nil, err
	}
	n.started.Store(true)
	return n, nil
}

func (n *Node) start(cfg *Config) error {
	if n.replica != nil {
		n.replica.declare(cfg.Resources)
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

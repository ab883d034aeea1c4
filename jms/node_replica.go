package jms

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync/atomic"

	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A machine is what a replica runs on. The zero machine is the real one.
type machine struct {
	replica.Machine
	// adjust, if set, may change the settings of the replica set's home each time that the replica
	// opens that home.
	adjust func(*home.Config)
}

// A localReplica is the part of a Node that makes it a replica. Such a node is like a node with no
// directory, and is a client of its replica set. While the replica leads, the replica set's home is
// a second Node in the same process, with the replica set's id.
type localReplica struct {
	node    *Node
	cfg     Config
	machine machine
	raft    *replica.Replica
	home    atomic.Pointer[Node] // or nil

	// stopDeclaring, if set, cancels what declare began. Only Open and, later, Reconfigure use it.
	stopDeclaring func()
}

// openReplica starts a node that is a replica.
func openReplica(cfg Config, on machine) (*Node, error) {
	name, replicas, err := replica.CleanReplicas(cfg.Replica, cfg.Replicas)
	if err = cmp.Or(err, cfg.Resources.Check()); err != nil {
		return nil, err
	}
	if cfg.Dir == "" {
		return nil, wire.Invalid.Errorf("a replica needs a directory")
	}
	given := cfg
	cfg.Replica, cfg.Bind = name, cmp.Or(cfg.Bind, replicas[name])

	// The home of each term reads cfg, so cfg must not share maps that the caller may change.
	cfg.Gateways = nil // that home shares the node's policy
	cfg.Server.Transports, cfg.Client.Transports = maps.Clone(cfg.Server.Transports), maps.Clone(cfg.Client.Transports)

	n := newNode(&given)
	m := &localReplica{node: n, cfg: cfg, machine: on}
	n.replica = m
	if err := n.assemble(&cfg, n.homeConfig(&cfg, nil), n.linkConfig(&cfg)); err != nil {
		return nil, err
	}
	n.links.JoinReplicaSet()
	m.raft, err = replica.Open(replica.Config{
		Machine: on.Machine, Dir: cfg.Dir, Name: name, Replicas: replicas, Links: n.links, Client: cfg.Client, Logger: n.log,
		NewHomeID: home.NewID, Lead: m.lead, Changed: m.changed, Failed: n.fail,
	})
	if err != nil {
		return nil, errors.Join(err, n.links.Close(), n.home.Close())
	}
	m.raft.Start()
	return n.run(&cfg)
}

// declare declares resources in the background, in place of any that still wait for a leader. A
// refusal does not stop the replica, since the replica set needs it whatever it declares.
func (m *localReplica) declare(r Resources) {
	if m.stopDeclaring != nil {
		m.stopDeclaring()
	}
	if r.isEmpty() {
		return
	}
	n, resources := m.node, r.toWire()
	ctx, cancel := context.WithCancel(n.ctx)
	m.stopDeclaring = cancel
	_ = n.client.locked(func() error { // either Close waits for the goroutine, or it does not start
		n.running.Go(func() {
			_, err := n.Admin(n.ID()).call(ctx, wire.Op{Kind: wire.Declare, Resources: resources, Needs: resources.Needs()})
			if err != nil && ctx.Err() == nil {
				n.log.Error("the replica set refuses this replica's resources", "cause", err)
			}
		})
		return nil
	})
}

// changed links the node to its replica set's home, and tells the node's peers where that home is.
func (m *localReplica) changed(l wire.Leadership, pass string) {
	m.node.links.SetLeadership(l, pass)
	m.node.client.setLeadership(l)
}

// close lets the replica set act on the node's last operations, and then stops the replica.
func (m *localReplica) close() error {
	m.node.client.flushToReplicaSet()
	return m.raft.Close()
}

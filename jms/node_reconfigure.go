package jms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// declareTimeout is how long Reconfigure, at a replica, waits for the replica set to take the
// resources.
const declareTimeout = 3 * time.Second

// A reconfiguration is what a Node keeps from one Reconfigure to the next.
type reconfiguration struct {
	// switching is held during Reconfigure, and guards the other fields.
	switching *semaphore.Weighted
	// opened is the Config that Open was given, and peers are the Peers of the latest Config.
	opened Config
	peers  []string
}

func newReconfiguration(cfg Config) reconfiguration {
	cfg.Replicas, cfg.Resources = maps.Clone(cfg.Replicas), Resources{}
	return reconfiguration{switching: semaphore.NewWeighted(1), opened: cfg, peers: slices.Clone(cfg.Peers)}
}

// Reconfigure gives a running node the Authorize, Gateways, Peers and Resources of cfg, and the
// Security, Authorize and TLS of cfg.Server and cfg.Client. After an error, nothing has changed.
// Concurrent calls run one at a time.
//
// Reconfigure declares the Resources, and deletes none. It dials the new Peers, and disconnects
// from those that only the previous Config had. It ends the connections and the consumers that the
// new settings would refuse, and stops using a peer as a home of what the peer may no longer host.
// It leaves everything else alone. To decide, it calls Server.Authorize again for each accepted
// connection.
//
// The result names the changes that need a restart: another Dir, Bind, Replica, Replicas, Insecure,
// SetUserID or limit of the outbox; another security mechanism; and a Server.TLS that is added, is
// removed, or stops requiring client certificates. The other fields of cfg are ignored.
//
// If the node is a replica and there is no leader, Reconfigure applies the rest, and the node
// declares the Resources once there is a leader.
func (n *Node) Reconfigure(ctx context.Context, cfg Config) (report ReloadResult, _ error) {
	r := &n.reconfiguration
	if err := r.switching.Acquire(ctx, 1); err != nil {
		return report, err
	}
	defer r.switching.Release(1)

	if err := cmp.Or(n.Err(), n.checkReconfigure(&cfg)); err != nil {
		return report, err
	}
	// Only the store can tell whether it takes the resources, and it takes all or none. So this is
	// the last step that may fail.
	warnings, err := n.redeclare(ctx, cfg.Resources)
	if err != nil {
		return report, err
	}
	server, client, restart := n.nextSecurity(&cfg)
	report = ReloadResult{NeedsRestart: append(r.opened.fixedDifferences(&cfg), restart...), Warnings: warnings}
	rules := newPolicy(cfg.Authorize, cfg.Gateways)
	if !slices.Equal(rules.gateways, n.access.policy.Load().gateways) {
		report.Changed = append(report.Changed, "Gateways")
	}
	report.Disconnected = n.switchSecurity(rules, server, client)
	n.switchPeers(cfg.Peers, &report)
	return report, nil
}

// nextSecurity returns as much of the security in cfg as the node can take while it runs, and names
// the settings that need a restart.
func (n *Node) nextSecurity(cfg *Config) (server, client trust.Settings, restart []string) {
	registries := n.links.Security()
	server, kept := registries.Server.Current().Successor(trust.Of(cfg.Server))
	if kept.Mechanism {
		restart = append(restart, "Server.Security")
	}
	if kept.TLS || kept.ClientAuth {
		restart = append(restart, "Server.TLS")
	}
	// The nodes that this node dials cannot change their mechanism while they run.
	client, old := trust.Of(cfg.Client), registries.Client.Current()
	if !client.SameMechanism(*old) && n.keepsDialling(cfg.Peers) {
		client.Security, client.Authorize = old.Security, old.Authorize
		restart = append(restart, "Client.Security")
	}
	return server, client, restart
}

// keepsDialling reports whether the node would still dial some endpoint that it dials now.
func (n *Node) keepsDialling(peers []string) bool {
	return n.replica != nil || n.discovering() || len(n.links.Dials()) > len(scheme.Missing(n.reconfiguration.peers, peers))
}

func (n *Node) checkReconfigure(cfg *Config) error {
	if err := trust.Of(cfg.Server).Check(); err != nil {
		return wire.Invalid.Errorf("Config.Server: %v", err)
	}
	if err := trust.Of(cfg.Client).Check(); err != nil {
		return wire.Invalid.Errorf("Config.Client: %v", err)
	}
	for _, endpoint := range cfg.Peers {
		if err := n.links.CheckPeer(endpoint); err != nil {
			return wire.Invalid.Errorf("peer %q: %v", endpoint, err)
		}
	}
	return cfg.Resources.Check()
}

// redeclare declares r. It returns a warning if the node is a replica and r has to wait for a
// leader.
func (n *Node) redeclare(ctx context.Context, r Resources) (warnings []string, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// From here on ctx is ignored: a request that is on its way may still succeed, so giving up on
	// it could not mean that nothing has changed.
	switch {
	case n.replica == nil && r.isEmpty():
		return nil, nil
	case n.replica == nil:
		return nil, n.Declare(r)
	case r.isEmpty():
		n.replica.declare(r)
		return nil, nil
	}
	limited, cancel := context.WithTimeout(n.ctx, declareTimeout)
	defer cancel()
	switch err := n.Admin(n.ID()).Declare(limited, r); {
	case err == nil:
		n.replica.declare(Resources{}) // cancel an earlier Config's resources, which may still be waiting
		return nil, nil
	case errors.Is(err, context.DeadlineExceeded):
		n.replica.declare(r)
		return []string{fmt.Sprintf("the resources will be declared once the replica set has a leader: %v", err)}, nil
	default:
		return nil, err
	}
}

// fixedDifferences names the fields in which other differs, among those that only Open reads.
func (cfg *Config) fixedDifferences(other *Config) (names []string) {
	for name, same := range map[string]bool{
		"Dir": cfg.Dir == other.Dir, "Bind": strings.TrimSpace(cfg.Bind) == strings.TrimSpace(other.Bind),
		"Replica": cfg.Replica == other.Replica, "Replicas": maps.Equal(cfg.Replicas, other.Replicas),
		"Insecure": cfg.Insecure == other.Insecure, "SetUserID": cfg.SetUserID == other.SetUserID,
		"OutboxMessages": cfg.OutboxMessages == other.OutboxMessages, "OutboxBytes": cfg.OutboxBytes == other.OutboxBytes,
	} {
		if !same {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (n *Node) switchPeers(peers []string, report *ReloadResult) {
	old := n.reconfiguration.peers
	for _, endpoint := range scheme.Missing(old, peers) {
		_ = n.Disconnect(endpoint) // the program may have disconnected already
		report.Changed = append(report.Changed, "Peers: removed "+endpoint)
	}
	for _, endpoint := range scheme.Missing(peers, old) {
		if err := n.Connect(endpoint); err != nil {
			report.Warnings = append(report.Warnings, err.Error())
		} else {
			report.Changed = append(report.Changed, "Peers: added "+endpoint)
		}
	}
	n.reconfiguration.peers = slices.Clone(peers)
}

// switchSecurity puts new settings in force, and returns how many connections that has ended.
func (n *Node) switchSecurity(rules *policy, server, client trust.Settings) (ended int) {
	// A key and its rules may be renamed together. Until every link has its new name, the
	// old rules hold beside the new, so that no send fails in between.
	n.access.policy.Store(n.access.policy.Load().or(rules))
	registries := n.links.Security()
	ended = registries.Server.Replace(server, n.log) + registries.Client.Replace(client, n.log)
	n.access.policy.Store(rules)

	n.reviewRights()
	if leading := n.replicaSetHome(); leading != nil {
		leading.reviewRights()
	}
	return ended
}

// reviewRights ends whatever relies on a right that the policy no longer gives. Only consuming
// and hosting need this, since every other right is checked each time that it is used.
func (n *Node) reviewRights() {
	n.demux.reviewRights()
	n.client.reviewListenerRights()
}

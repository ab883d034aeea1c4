package replica

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Each replica dials every other replica. It sends its requests on the link that it dialled,
// and gets the answers on the same link. The leader's listener is shared with its clients, and
// may be held up while they wait for a commit. The followers' answers do not pass through that
// listener, so they still arrive.
//
// A replica is whoever answers at a replica's endpoint, because that is what the security of a
// dial vouches for. A caller shows that it is a replica with a pass: each replica sends a
// secret to each endpoint that it dials, and trusts the caller that echoes the secret.

// A replica's dials notice a dead link, and try again, sooner than a node's.
const (
	meshHeartbeat = 500 * time.Millisecond
	meshTimeout   = 3 * time.Second
	meshRedial    = 200 * time.Millisecond
)

var errNotReplica = errors.New("only the replicas of a replica set may replicate")

// A mesh is an instance's links to the other replicas.
type mesh struct {
	links   *link.Manager
	leave   func()
	peers   map[string]*peer // by endpoint
	callers map[*caller]struct{}
	// returns has, for each Raft id, the caller on whose link the answers go back.
	returns map[uint64]*caller
	// known is the latest table that the replica has seen. It may be newer than the table in
	// its copy.
	known table
}

func newMesh() mesh {
	return mesh{peers: map[string]*peer{}, callers: map[*caller]struct{}{}, returns: map[uint64]*caller{}}
}

// A peer is an endpoint that the replica dials.
type peer struct {
	endpoint, pass string
	link           *link.Link // or nil
	// status is the latest status that the peer has sent. statusAt is the tick at which it
	// came, or zero if it came on an earlier link. A peer sends its status only to those that
	// it accepts as replicas.
	status   status
	statusAt uint64
}

func (inst *instance) openMesh() {
	client := inst.cfg.Client
	client.HeartbeatInterval, client.HeartbeatTimeout = cmp.Or(client.HeartbeatInterval, meshHeartbeat), cmp.Or(client.HeartbeatTimeout, meshTimeout)
	client.RedialMax = cmp.Or(client.RedialMax, max(meshRedial, client.RedialMin))
	links := link.Open(link.Config{
		Part: wire.ReplicaPart, Node: inst.self.Name, Client: client, Security: inst.cfg.Links.Security(),
		Logger: slog.New(slog.DiscardHandler), Up: inst.up, Tried: func() {}, // Stats and the log of problems report failed dials
	})
	inst.mu.Lock()
	inst.links = links
	if inst.copy != nil {
		inst.known = inst.copy.table
	}
	inst.dialReplicas()
	inst.publishStatus()
	inst.mu.Unlock()
	inst.leave = inst.cfg.Links.Host(links)
}

func (inst *instance) closeMesh() {
	inst.leave()
	_ = inst.links.Close() // it listens nowhere
}

// endpointOf returns the endpoint at which this replica dials the holder of a seat.
func (inst *instance) endpointOf(s seat) string {
	if s.Assigned {
		return s.Endpoint
	}
	if successor, ok := inst.known.named(s.Name, false); s.Voter && ok && successor.Assigned { // the list may give the successor's endpoint
		return s.Endpoint
	}
	return cmp.Or(inst.cfg.Replicas[s.Name], s.Endpoint)
}

func (inst *instance) ownEndpoint() string { return inst.cfg.Replicas[inst.self.Name] }

// adoptTable makes t the known table, if t is newer.
func (inst *instance) adoptTable(t *table) {
	ownSet := inst.copy == nil || t.Set == inst.copy.table.Set
	if t.Set != "" && ownSet && (t.Index > inst.known.Index || t.Set != inst.known.Set && (inst.copy != nil || !inst.anyPeerHasSet(inst.known.Set))) {
		inst.known = *t
		inst.dialReplicas()
	}
}

// anyPeerHasSet reports whether a peer that is present has a copy of the given replica set.
func (inst *instance) anyPeerHasSet(set string) bool {
	for _, p := range inst.peers {
		if inst.present(p) && p.status.Table.Set == set && set != "" {
			return true
		}
	}
	return false
}

// dialReplicas dials the replicas that have a seat or are in Config.Replicas, and stops
// dialling any others.
func (inst *instance) dialReplicas() {
	wanted := map[string]bool{}
	for _, endpoint := range inst.cfg.Replicas {
		wanted[endpoint] = true
	}
	for _, s := range inst.known.Seats {
		if s.ID != inst.self.ID {
			wanted[inst.endpointOf(s)] = true
		}
	}
	delete(wanted, inst.ownEndpoint())
	for endpoint, p := range inst.peers {
		if !wanted[endpoint] {
			inst.forget(p)
		}
	}
	for endpoint := range wanted {
		if inst.peers[endpoint] == nil {
			inst.peers[endpoint] = &peer{endpoint: endpoint, pass: rand.Text()}
			if err := inst.links.Connect(endpoint, link.Static); err != nil && inst.ctx.Err() == nil {
				inst.cfg.Logger.Error("cannot dial a replica", "endpoint", endpoint, "cause", err)
			}
		}
	}
}

func (inst *instance) forget(p *peer) {
	delete(inst.peers, p.endpoint)
	_ = inst.links.Disconnect(p.endpoint, link.Static) // Connect may have refused it
	for c := range inst.callers {
		if c.peer == p {
			inst.sendStatus(c) // so that it knows that it has been removed
			c.link.Send(wire.Op{Kind: wire.Bye})
			c.peer = nil
		}
	}
}

func (inst *instance) peerWith(pass string) *peer {
	for _, p := range inst.peers {
		if subtle.ConstantTimeCompare([]byte(p.pass), []byte(pass)) == 1 {
			return p
		}
	}
	return nil
}

// seated reports whether a peer, which may be nil, has a seat in t. The peer may be dialled at
// another spelling of its seat's endpoint.
func (inst *instance) seated(t *table, p *peer) bool {
	_, found := t.find(func(s seat) bool {
		return p != nil && (inst.endpointOf(s) == p.endpoint || s.ID != 0 && s.ID == p.status.ID && s.Name == p.status.Name)
	})
	return found
}

// unverifiedCallers returns the names that callers have given, of those callers that have not
// shown that they are replicas.
func (inst *instance) unverifiedCallers() (names []string) {
	for c := range inst.callers {
		if c.peer == nil {
			names = append(names, c.link.Node)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// peerFor returns the linked peer with a Raft id, or nil.
func (inst *instance) peerFor(id uint64) *peer {
	for _, p := range inst.peers {
		if p.statusAt != 0 && p.status.ID == id {
			return p
		}
	}
	return nil
}

// present reports whether a peer, which may be nil, has sent a status lately.
func (inst *instance) present(p *peer) bool {
	return p != nil && p.statusAt != 0 && inst.ticks-p.statusAt < silentTicks
}

package discovery

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/skeinmq/skein/jms"
)

// A Member is a member of the gossip group that is online. It shows only the endpoints that can be
// dialled from this machine.
type Member struct {
	Name string `json:"name"`
	// Address is the member's gossip address.
	Address string `json:"address"`
	Status  string `json:"status,omitempty"`
	// Services has the endpoint of each service that the member offers.
	Services map[string]string `json:"services,omitempty"`

	// Node is the id of the member's node, if it has one. Endpoints are where that node listens,
	// and Homes are the destinations that the node stores.
	Node      string            `json:"node,omitempty"`
	Endpoints []string          `json:"endpoints,omitempty"`
	Homes     []jms.Destination `json:"homes,omitempty"`
	// ReplicaSet is the id of the node's replica set, if the node is a replica. Homes then includes
	// the replica set's destinations.
	ReplicaSet string `json:"replica_set,omitempty"`
}

// An EventKind says what a member did.
type EventKind string

// The kinds of event. Left is also the event for a member that failed or was cut off.
const (
	Arrived EventKind = "arrived"
	Changed EventKind = "changed"
	Left    EventKind = "left"
)

// An Event reports a change to a member. Member is its state now or, if it has left, its last
// state.
type Event struct {
	Kind   EventKind `json:"kind"`
	Member Member    `json:"member"`
}

func (p *peer) member() Member {
	r := p.record
	return Member{
		Name: p.name, Address: p.addr.String(), Status: r.Status, Services: maps.Clone(r.Services),
		Node: r.Node, ReplicaSet: r.Set, Endpoints: slices.Clone(r.Endpoints), Homes: slices.Clone(r.Homes),
	}
}

// Members returns the members that are online, this one included, in order of name.
func (g *Group) Members() []Member {
	peers, _ := g.snapshot()
	members := make([]Member, len(peers))
	for i := range peers {
		members[i] = peers[i].member()
	}
	return members
}

// SetStatus sets what others see as this member's status: one line of up to
// 1,024 bytes.
func (g *Group) SetStatus(status string) error {
	status, err := cleanText("status", status, maxStatus)
	if err != nil {
		return err
	}
	return g.edit(func(r *record) { r.Status = status })
}

// Watch yields an Arrived event for each member that is online, this one included, and then an
// event for each change, until ctx ends or the group is closed.
//
// Events do not queue for a slow watcher, and a slow watcher holds nothing up. It is told the
// difference between what it last saw and the present state. So it may miss a passing state, but
// never the final one.
func (g *Group) Watch(ctx context.Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		seen := map[string]peer{}
		tell := func(kind EventKind, p peer) bool {
			return ctx.Err() == nil && g.ctx.Err() == nil && yield(Event{kind, p.member()})
		}
		for peers := range g.snapshots(ctx) {
			gone := seen
			seen = make(map[string]peer, len(peers))
			for _, p := range peers {
				old, known := gone[p.name]
				delete(gone, p.name)
				seen[p.name] = p
				if !known && !tell(Arrived, p) {
					return
				}
				if known && (old.addr != p.addr || !old.record.sameMember(p.record)) && !tell(Changed, p) {
					return
				}
			}
			for _, name := range slices.Sorted(maps.Keys(gone)) {
				if !tell(Left, gone[name]) {
					return
				}
			}
		}
	}
}

// snapshots yields a snapshot now and after each change, until ctx ends or the group is closed.
func (g *Group) snapshots(ctx context.Context) iter.Seq[[]peer] {
	return func(yield func([]peer) bool) {
		for ctx.Err() == nil && g.ctx.Err() == nil {
			peers, changed := g.snapshot()
			if !yield(peers) {
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
			case <-g.ctx.Done():
			}
		}
	}
}

package discovery

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/skeinmq/skein/jms"
)

// A Member is one who is online. It shows only the endpoints that can be
// dialled from here.
type Member struct {
	Name string `json:"name"`
	// Address is where it gossips.
	Address string `json:"address"`
	Status  string `json:"status,omitempty"`
	// Services has the endpoint of each service that it offers.
	Services map[string]string `json:"services,omitempty"`

	// Node is the id of its node, if it has one. Endpoints are where that
	// listens, and Homes are what it is a home of.
	Node      string            `json:"node,omitempty"`
	Endpoints []string          `json:"endpoints,omitempty"`
	Homes     []jms.Destination `json:"homes,omitempty"`
	// ReplicaSet is the id of the replica set that its node is a member of. Homes has the set's.
	ReplicaSet string `json:"replica_set,omitempty"`
}

// An EventKind says what a member did.
type EventKind string

// The kinds of event. Left covers a member that failed or was cut off.
const (
	Arrived EventKind = "arrived"
	Changed EventKind = "changed"
	Left    EventKind = "left"
)

// An Event is news of a member, with how it is now or was when it left.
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

// Members returns who is online, this member included, in order of name.
func (g *Group) Members() []Member {
	peers, _ := g.view()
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

// Watch yields an arrival for each who is online, this member included, and
// then the news, until ctx ends or the group is closed.
//
// Nothing queues for a slow watcher, and it holds nothing up. It is told the
// difference between what it last saw and what is so now: it may miss a passing
// state, but never the last.
func (g *Group) Watch(ctx context.Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		seen := map[string]peer{}
		tell := func(kind EventKind, p peer) bool {
			return ctx.Err() == nil && g.ctx.Err() == nil && yield(Event{kind, p.member()})
		}
		for peers := range g.views(ctx) {
			gone := seen
			seen = make(map[string]peer, len(peers))
			for _, p := range peers {
				old, known := gone[p.name]
				delete(gone, p.name)
				seen[p.name] = p
				if !known && !tell(Arrived, p) {
					return
				}
				if known && (old.addr != p.addr || !old.record.looksLike(p.record)) && !tell(Changed, p) {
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

// views yields the view now and after each change, until ctx or the group ends.
func (g *Group) views(ctx context.Context) iter.Seq[[]peer] {
	return func(yield func([]peer) bool) {
		for ctx.Err() == nil && g.ctx.Err() == nil {
			peers, changed := g.view()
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

package jms

import (
	"cmp"
	"context"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A GossipMember is a member of a gossip group, as one node sees it.
type GossipMember struct {
	Name string `json:"name"`
	// Address is where it gossips.
	Address string `json:"address"`
	// State is "alive", or "failed" for one that went without a goodbye at FailedSince. A
	// member that left on purpose is not listed.
	State       string    `json:"state"`
	FailedSince time.Time `json:"failed_since,omitzero"`
	// Status is the member's own line of text.
	Status string `json:"status,omitempty"`

	// Node is the id of its node, if it has one, and Set is that of the node's replica set.
	Node       string `json:"node,omitempty"`
	ReplicaSet string `json:"replica_set,omitempty"`
	// Endpoints are those of its node that can be dialled from the node that reports.
	Endpoints []string      `json:"endpoints"`
	Homes     []Destination `json:"homes"`
	// Self marks the node that reports, and Linked those that it has a link to. Nodes link
	// only while they need each other.
	Self   bool `json:"self"`
	Linked bool `json:"linked"`
}

// Members returns the node's view of its gossip group, in order of name. A member of a replica
// set gives its own view, and needs no leader for that. A node that has no discovery refuses
// with [ErrInvalid].
func (a *Admin) Members(ctx context.Context) ([]GossipMember, error) {
	all, after := []GossipMember{}, ""
	for more := true; more; {
		page, err := a.client.call(ctx, a.target, wire.Op{Kind: wire.ListMembers, Inspection: &wire.Inspection{After: after}, Needs: []wire.Feature{wire.Inspects}})
		if err != nil {
			return nil, err
		}
		members := cmp.Or(page.Inspection, new(wire.Inspection)).Members
		for _, m := range members {
			all, after = append(all, gossipMemberFromWire(&m)), m.Name
		}
		more = page.More && len(members) > 0
	}
	return all, nil
}

func gossipMemberFromWire(w *wire.GroupMember) GossipMember {
	m := GossipMember{
		Name: w.Name, Address: w.Address, State: "alive", FailedSince: w.FailedSince.Time(), Status: w.Status, Node: w.Node, ReplicaSet: w.Set,
		Endpoints: append([]string{}, w.Endpoints...), Homes: []Destination{}, Self: w.Self, Linked: w.Linked,
	}
	if w.FailedSince != 0 {
		m.State = "failed"
	}
	for _, home := range w.Homes {
		m.Homes = append(m.Homes, Destination(home))
	}
	return m
}

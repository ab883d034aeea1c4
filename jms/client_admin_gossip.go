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
	// Address is the member's gossip address.
	Address string `json:"address"`
	// State is "alive", or "failed" for a member that disappeared without saying goodbye, at
	// FailedSince. A member that left on purpose is not listed.
	State       string    `json:"state"`
	FailedSince time.Time `json:"failed_since,omitzero"`
	// Status is the member's own line of text.
	Status string `json:"status,omitempty"`

	// Node is the id of the member's node, if it has one. ReplicaSet is the id of that node's
	// replica set.
	Node       string `json:"node,omitempty"`
	ReplicaSet string `json:"replica_set,omitempty"`
	// Endpoints are the endpoints of the member's node that the reporting node can dial.
	Endpoints []string      `json:"endpoints"`
	Homes     []Destination `json:"homes"`
	// Self is set for the reporting node, and Linked for the nodes that it has a link to. Nodes
	// link only while they need each other.
	Self   bool `json:"self"`
	Linked bool `json:"linked"`
}

// Members returns the members of the node's gossip group as the node sees them, in order of name. A
// replica answers for itself, and needs no leader to do so. A node that has no discovery refuses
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

func gossipMemberFromWire(w *wire.GossipMember) GossipMember {
	m := GossipMember{
		Name: w.Name, Address: w.Address, State: "alive", FailedSince: w.FailedSince.Time(), Status: w.Status, Node: w.Node, ReplicaSet: w.ReplicaSet,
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

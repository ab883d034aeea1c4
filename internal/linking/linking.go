// Package linking is the interface through which package discovery chooses a node's links. Package
// jms implements it: see jms.Node.NewLinker. The types are internal so that they stay out of the
// API of package jms, where they could never change.
//
// It imports no other package of Skein.
package linking

import (
	"context"
	"time"
)

// Config is the parameter of jms.Node.NewLinker.
type Config struct {
	// Members, if set, lists the members of the gossip group in order of name, for the node's
	// administrators. The node holds no lock while it calls Members.
	Members func() []Member
}

// A Linker opens and closes links as a node needs them. The links to the node's static peers are
// not its concern.
type Linker interface {
	// Start makes this the Linker that chooses the node's links, until Close. A node has only
	// one at a time, so Start fails if another has started.
	Start() error

	// Interest returns the node's current interest, and a channel that is closed when its Homes
	// change or its other lists may have grown. After a send, the destination stays among Uses for
	// the duration lately, counted from the first call of Interest after that send.
	Interest(lately time.Duration) (Interest, <-chan struct{})

	// SetOnline gives the ids of the nodes that could be linked to. A send to a
	// temporary destination of one of them waits for the link, and does not fail.
	SetOnline(ids map[string]bool)

	// SetDown gives the nodes that have failed, for the node's statistics. It keeps the slice.
	SetDown(peers []DownPeer)

	// Connect keeps a link to the node at endpoint, until Disconnect.
	Connect(endpoint string) error
	// Disconnect undoes a Connect. A link to a static peer stays.
	Disconnect(endpoint string) error

	// IsLocal reports whether the transport that would dial endpoint says that it is
	// on this machine.
	IsLocal(ctx context.Context, endpoint string) bool

	// HasScheme reports whether the node has a transport for a scheme in lower case, either to
	// listen or to dial. It needs no Start.
	HasScheme(scheme string) bool

	// Authenticates reports whether the node checks who dials it. A link works
	// both ways, so such a node must not dial just anyone.
	Authenticates() bool

	// Close lets the node have another Linker. The links stay.
	Close() error
}

// A DownPeer is a node that was needed, and has failed or been cut off.
type DownPeer struct {
	Node, Endpoint string
	Since          time.Time
}

// A Member is a member of the node's gossip group. jms.GossipMember explains the fields.
type Member struct {
	Name, Address, Status string
	Node, Set             string
	Endpoints, Homes      []string
	Self                  bool
	FailedSince           time.Time
}

// Interest says what a node stores and uses, and so which links it needs. Each list is sorted.
type Interest struct {
	// Homes are the destinations that the node is a home of.
	Homes []string
	// Keyed are the Homes whose messages may belong at other homes, by their message group or id.
	Keyed []string
	// Uses are the destinations that the node consumes from, has messages for, or has lately sent
	// to.
	Uses []string
	// Consumes are the Uses that the node consumes from.
	Consumes []string
	// Set is the id of the node's replica set, if it has one. The replica set's destinations count
	// among the node's Homes. While the node leads, what the replica set uses counts too.
	Set string
	// Nodes are the ids of the nodes from which this node awaits an answer, or that it waits to
	// call.
	Nodes []string
}

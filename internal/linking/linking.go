// Package linking is how package discovery chooses a node's links. It keeps that
// out of the API of package jms, which could then never change it.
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

	// Interest returns the node's interest now, and a channel that is closed
	// when its Homes change or the rest may have grown. A send counts for as
	// long as lately, from the first call after it.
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

// Interest is what a node has to do with. Each list is in order.
type Interest struct {
	// Homes are the destinations that it is a home of.
	Homes []string
	// Keyed are those among them whose messages may belong at other homes.
	Keyed []string
	// Uses are those that it consumes from, has messages for, or has lately sent to.
	Uses []string
	// Consumes are those among Uses that it consumes from.
	Consumes []string
	// Set is the id of its replica set, if it has one. What that is a home of, and has to
	// do with while the node leads, counts as the node's.
	Set string
	// Nodes are the ids of the nodes that it has unfinished business with.
	Nodes []string
}

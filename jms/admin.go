package jms

import (
	"context"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// An Admin manages one node, over the link to it. Each call waits for that link,
// and is refused unless the other node's Authorize allows it.
type Admin struct {
	node   *Node
	target string
}

// Admin returns an Admin of the node with this id, which may be n's own.
// [Node.WaitPeer] tells the id at an endpoint.
func (n *Node) Admin(id string) *Admin { return &Admin{n, id} }

// Declare is [Node.Declare] at the other node.
func (a *Admin) Declare(ctx context.Context, r Resources) error {
	_, err := a.node.call(ctx, a.target, wire.Op{Kind: wire.Declare, Resources: r.toWire()})
	return err
}

// Delete is [Node.Delete] at the other node.
func (a *Admin) Delete(ctx context.Context, d Destination) error {
	_, err := a.node.call(ctx, a.target, wire.Op{Kind: wire.Delete, Destination: string(d)})
	return err
}

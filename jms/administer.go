package jms

import (
	"errors"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// An adminHandler acts on an administrator's request, and fills in the reply. It is called
// with no lock held, on the goroutine that reads the link. One that would hold that up
// returns errRepliesLater, and sends the reply itself.
type adminHandler func(c *conn, op, reply *wire.Op) error

var errRepliesLater = errors.New("the handler replies later")

// adminHandlerFor returns the handler of an operation that concerns the whole node, or nil
// if the operation is for the node's home alone.
func adminHandlerFor(kind wire.Kind) adminHandler {
	switch kind {
	case wire.Report:
		return (*conn).serveStats
	case wire.Abandon:
		return (*conn).serveAbandon
	case wire.Reload:
		return (*conn).serveReload
	case wire.Drain:
		return (*conn).serveDrain
	case wire.Undrain:
		return (*conn).serveUndrain
	case wire.ListConsumers:
		return (*conn).serveConsumers
	case wire.ListMembers:
		return (*conn).serveMembers
	case wire.Backup:
		return (*conn).serveBackup
	case wire.ListReplicas:
		return (*conn).serveReplicas
	case wire.AddReplica, wire.ReplaceReplica, wire.RemoveReplica:
		return (*conn).serveMemberChange
	default:
		return nil
	}
}

func concernsBothSides(op wire.Op) bool { return adminHandlerFor(op.Kind) != nil }

// administer answers a request that concerns both sides of the node. It is
// called with no lock held.
func (c *conn) administer(op *wire.Op) {
	n, reply := c.node, wire.Op{Kind: wire.Reply, ID: op.ID}
	err := n.self.link.Check(op.Needs)
	if err == nil {
		err = n.guard(c.link, wire.MayAdminister, "")
	}
	if err == nil {
		err = adminHandlerFor(op.Kind)(c, op, &reply)
	}
	if op.ID != 0 && !errors.Is(err, errRepliesLater) {
		reply.Error = wire.Invalid.Refusal(err)
		c.peer.Tell(reply)
	}
}

func (c *conn) serveStats(_, reply *wire.Op) error {
	if err := c.peer.Ready(); err != nil {
		return err
	}
	reply.Stats = c.node.stats()
	return nil
}

func (c *conn) serveAbandon(op, reply *wire.Op) (err error) {
	if !wire.ValidID(op.Node) {
		return wire.Invalid.Errorf("%.80q is not a node's id", op.Node)
	}
	reply.Count, err = c.node.home.Abandon(op.Node)
	if err == nil {
		c.node.dropCovers(op.Node)
	}
	return err
}

func (c *conn) serveReplicas(_, reply *wire.Op) error {
	reply.Stats = &wire.Stats{Set: c.node.setStats()}
	if reply.Stats.Set == nil {
		return c.node.noMember()
	}
	return nil
}

func (c *conn) serveMemberChange(op, _ *wire.Op) error {
	if err := c.changeMembers(op); err != nil {
		return err
	}
	return errRepliesLater
}

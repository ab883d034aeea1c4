package jms

import (
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// An adminServer answers the requests of administrators that concern more than the node's home:
// statistics, reloads, drains, backups and changes of replicas. The home answers the others.
// The other end of each request is an [Admin].
//
// The server has no lock of its own. Its uploads, reloads and drainer each have one.
type adminServer struct {
	*lifetime
	log    *slog.Logger
	access *accessControl
	home   *home.Home
	client *client
	// term is set if the node is the home of a replica set.
	term *replica.Term

	// These functions report on the whole node. They are called with no lock held.
	stats           func() *wire.Stats
	replicaSetStats func() *wire.ReplicaSetStats // returns nil if the node is in no replica set
	gossipMembers   func() ([]wire.GossipMember, error)

	uploads uploads
	reloads reloads
	drainer *drainer
	// changingReplicas is set while a replica is being added, replaced or removed.
	changingReplicas atomic.Bool
}

// An adminConn is the administration server's side of one link.
type adminConn struct {
	server *adminServer
	link   *link.Link
	peer   *home.Peer // the home's side of the same link
}

// An adminHandler acts on an administrator's request, and fills in the reply. It is called with no
// lock held, on the goroutine that reads the link. A handler that would block that goroutine for
// long returns errRepliesLater, and sends the reply itself.
type adminHandler func(c *adminConn, op, reply *wire.Op) error

var errRepliesLater = errors.New("the handler replies later")

// adminHandlerFor returns the handler of an operation that concerns the whole node, or nil
// if the operation is for the node's home alone.
func adminHandlerFor(kind wire.Kind) adminHandler {
	switch kind {
	case wire.Report:
		return (*adminConn).serveStats
	case wire.Abandon:
		return (*adminConn).serveAbandon
	case wire.Reload:
		return (*adminConn).serveReload
	case wire.Drain:
		return (*adminConn).serveDrain
	case wire.Undrain:
		return (*adminConn).serveUndrain
	case wire.ListConsumers:
		return (*adminConn).serveConsumers
	case wire.ListMembers:
		return (*adminConn).serveGossipMembers
	case wire.Backup:
		return (*adminConn).serveBackup
	case wire.ListReplicas:
		return (*adminConn).serveReplicas
	case wire.AddReplica, wire.ReplaceReplica, wire.RemoveReplica:
		return (*adminConn).serveReplicaChange
	default:
		return nil
	}
}

// serve answers a request for which adminHandlerFor has a handler. It is called with no lock held.
func (c *adminConn) serve(op *wire.Op) {
	s, reply := c.server, wire.Op{Kind: wire.Reply, ID: op.ID}
	err := s.client.self.link.Check(op.Needs)
	if err == nil {
		err = s.access.guard(c.link, wire.MayAdminister, "")
	}
	if err == nil {
		err = adminHandlerFor(op.Kind)(c, op, &reply)
	}
	if op.ID != 0 && !errors.Is(err, errRepliesLater) {
		reply.Error = wire.Invalid.Refusal(err)
		c.peer.Tell(reply)
	}
}

func (c *adminConn) serveStats(_, reply *wire.Op) error {
	if err := c.peer.CheckRoom(); err != nil {
		return err
	}
	reply.Stats = c.server.stats()
	return nil
}

func (c *adminConn) serveAbandon(op, reply *wire.Op) (err error) {
	if !wire.ValidID(op.Node) {
		return wire.Invalid.Errorf("%.80q is not a node's id", op.Node)
	}
	reply.Count, err = c.server.home.Abandon(op.Node)
	if err == nil {
		c.server.client.forgetSubscriptionsAt(op.Node)
	}
	return err
}

// serveConsumers lists the home's consumers. It leaves out the ids of messages that the peer may
// not read, since an id may be the sender's own text.
func (c *adminConn) serveConsumers(op, reply *wire.Op) error {
	if err := c.peer.ListConsumers(op, reply); err != nil || c.link.Trusted {
		return err
	}
	mayRead := map[string]bool{}
	for i := range reply.Inspection.Consumers {
		consumer := &reply.Inspection.Consumers[i]
		if _, judged := mayRead[consumer.From]; !judged && len(consumer.Held) > 0 {
			mayRead[consumer.From] = c.server.access.authorize(accessOf(c.link, wire.MayConsume, consumer.From)) == nil
		}
		if !mayRead[consumer.From] {
			consumer.Held = nil
		}
	}
	return nil
}

// memberPageBytes bounds the size of a page of gossip members. The page's last member may go over
// it.
const memberPageBytes = 1 << 20

func (c *adminConn) serveGossipMembers(op, reply *wire.Op) error {
	if err := c.peer.CheckRoom(); err != nil {
		return err
	}
	members, err := c.server.gossipMembers()
	if err != nil {
		return err
	}
	page, size := new(wire.Inspection), 0
	reply.Inspection = page
	for _, m := range members {
		switch {
		case op.Inspection != nil && m.Name <= op.Inspection.After:
		case size >= memberPageBytes:
			reply.More = true
		default:
			page.Members, size = append(page.Members, m), size+m.Size()
		}
	}
	return nil
}

package jms

import (
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

func (c *adminConn) serveReplicas(_, reply *wire.Op) error {
	reply.Stats = &wire.Stats{ReplicaSet: c.server.replicaSetStats()}
	if reply.Stats.ReplicaSet == nil {
		return c.server.errNotReplica()
	}
	return nil
}

// serveReplicaChange starts to add, replace or remove a replica, and replies when the change is
// over.
func (c *adminConn) serveReplicaChange(op, _ *wire.Op) error {
	s, kind, id := c.server, op.Kind, op.ID
	change, err := cleanReplicaChange(op)
	switch {
	case err != nil:
		return err
	case s.client.isReplica():
		return wire.NoLeader.Errorf("only the replica set's home changes its replicas")
	case s.term == nil:
		return s.errNotReplica()
	case change.Endpoint != "" && !s.client.links.HasScheme(schemeOf(change.Endpoint)):
		return wire.Invalid.Errorf("the leader has no transport for %s", change.Endpoint)
	case s.changingReplicas.Swap(true):
		return wire.InUse.Errorf("another change of replicas is under way: try again")
	}
	s.running.Go(func() {
		err := s.term.Change(s.ctx, kind, change.Name, change.Endpoint)
		s.changingReplicas.Store(false)
		if id != 0 {
			c.peer.Tell(wire.Op{Kind: wire.Reply, ID: id, Error: wire.Invalid.Refusal(err)})
		}
	})
	return errRepliesLater
}

func schemeOf(endpoint string) string {
	scheme, _, _ := strings.Cut(endpoint, "://")
	return scheme
}

func (s *adminServer) errNotReplica() error {
	return wire.Invalid.Errorf("node %s is not in a replica set", s.client.id)
}

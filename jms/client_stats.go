package jms

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

var errDraining = errors.New("the node is draining: it takes no new sends until it is undrained")

// whyNotReady returns what keeps the node from taking sends, apart from its disk, or nil.
// It takes the lock.
func (cl *client) whyNotReady() error {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	switch m := cl.replica; {
	case m != nil && m.leadership.Term == 0:
		return m.leadership.Err()
	case m != nil && cl.ownReplicaSet() == nil:
		return wire.NoLeader.Errorf("this replica has no link to the replica set's leader")
	case cl.draining():
		return errDraining
	}
	return nil
}

// draining reports whether the node, or its replica set, takes no new sends.
func (cl *client) draining() bool {
	own := cl.ownHosted()
	return own != nil && own.Draining()
}

// addStats adds what the client knows to s: above all, the peers. It takes the lock.
func (cl *client) addStats(s *wire.Stats) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	s.Dropped, s.Draining = s.Dropped+cl.lateReplies, cl.draining()
	unconfirmed, endpoints := map[string]int{}, map[string]string{}
	for _, sending := range cl.sender.sendStreams {
		unconfirmed[sending.home] += len(sending.inFlight)
	}
	for _, d := range cl.links.Dials() {
		if cl.conns[d.Node] != nil {
			endpoints[d.Node] = d.Endpoint
			continue
		}
		peer := wire.PeerStats{Node: d.Node, Endpoint: d.Endpoint, Unconfirmed: unconfirmed[d.Node]}
		if d.Err != nil {
			peer.Error = wire.Printable(d.Err.Error())
		}
		s.Peers = append(s.Peers, peer)
	}
	for id, c := range cl.conns {
		if l := c.link; !l.Self {
			leadership := cmp.Or(c.leadership, new(wire.Leadership))
			s.Peers = append(s.Peers, wire.PeerStats{
				Node: id, Endpoint: endpoints[id], Address: l.Address, User: wire.Printable(l.User()), Linked: true,
				Sent: l.Sent.Load(), Received: l.Received.Load(), Unconfirmed: unconfirmed[id],
				Replica: wire.Printable(leadership.Replica), ReplicaSet: wire.Printable(leadership.Home), Key: l.KeyText,
			})
		}
	}
	s.Peers = cl.appendDownPeers(s.Peers, unconfirmed)
	slices.SortFunc(s.Peers, func(a, b wire.PeerStats) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Endpoint, b.Endpoint))
	})
}

// appendDownPeers adds the discovered nodes that have failed, unless peers has their endpoints
// already or they are linked after all.
func (cl *client) appendDownPeers(peers []wire.PeerStats, unconfirmed map[string]int) []wire.PeerStats {
	listed := map[string]bool{}
	for _, p := range peers {
		listed[p.Endpoint] = true
	}
	for _, p := range cl.downPeers {
		if cl.conns[p.Node] == nil && !listed[p.Endpoint] {
			peers = append(peers, wire.PeerStats{
				Node: p.Node, Endpoint: p.Endpoint, Unconfirmed: unconfirmed[p.Node],
				Error: "gossip has not heard from it since " + p.Since.UTC().Format(time.RFC3339),
			})
		}
	}
	return peers
}

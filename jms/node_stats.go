package jms

import (
	"cmp"
	"slices"

	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Stats returns a snapshot of the node, which is empty once the node has stopped. At a replica, the
// snapshot has the replica set's queues only while that replica leads. [Admin.Stats] always has
// them.
func (n *Node) Stats() Stats { return statsFromWire(n.stats()) }

// stats puts together the statistics of the home, the replica set, the disk and the client.
func (n *Node) stats() *wire.Stats {
	s := n.homeStats()
	s.ReplicaSet, s.Disk = n.replicaSetStats(), n.diskStats()
	n.client.addStats(&s)
	return &s
}

// homeStats returns the statistics of the node's home, and of its replica set's home if the node
// leads.
func (n *Node) homeStats() wire.Stats {
	s := n.home.Stats()
	if leading := n.replicaSetHome(); leading != nil {
		more := leading.home.Stats()
		s.Unrouted, s.Dropped, s.Repeats = s.Unrouted+more.Unrouted, s.Dropped+more.Dropped, s.Repeats+more.Repeats
		s.Queues = append(s.Queues, more.Queues...)
		slices.SortFunc(s.Queues, func(a, b wire.QueueStats) int { return cmp.Compare(a.Name, b.Name) })
	}
	return s
}

// replicaSetStats returns nil unless the node is a replica, or the home of a replica set.
func (n *Node) replicaSetStats() *wire.ReplicaSetStats {
	switch {
	case n.replica != nil:
		return n.replica.raft.Stats()
	case n.term != nil:
		return n.term.replica.raft.Stats()
	}
	return nil
}

// diskUsage takes neither the client's lock nor the home's, so it answers even if a stalled disk
// holds those up.
func (n *Node) diskUsage() (usage store.Usage, durable bool) {
	if n.replica != nil {
		return n.replica.raft.Usage(), true
	}
	return n.home.DiskUsage()
}

// diskStats returns nil for a node that has no directory, or has stopped.
func (n *Node) diskStats() *wire.DiskStats {
	u, durable := n.diskUsage()
	if !durable || n.Err() != nil {
		return nil
	}
	s := &wire.DiskStats{
		Size: u.Size, Free: u.Free, Used: u.Used, Room: max(u.Room, 0), Full: u.Full(), Stalled: u.Stalled.Seconds(),
		Syncs: wire.SyncStats{Count: u.Syncs.Count, Seconds: u.Syncs.Total.Seconds()},
	}
	for i, bound := range store.SyncBounds {
		s.Syncs.Buckets = append(s.Syncs.Buckets, wire.SyncBucket{Seconds: bound.Seconds(), Count: u.Syncs.Within[i]})
	}
	return s
}

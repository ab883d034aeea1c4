package jms

import (
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// Stats is a snapshot of a node. Its counters start at zero with the node.
type Stats struct {
	// Queues is in order of name, and includes the queues of subscriptions and of the outbox.
	Queues []QueueStats `json:"queues"`
	Peers  []PeerStats  `json:"peers"`
	// Unrouted counts the messages for a topic that no subscription wanted.
	Unrouted uint64 `json:"unrouted"`
	// Dropped counts the messages deleted with their queue or subscription, and
	// the replies that came after their Request had returned.
	Dropped uint64 `json:"dropped"`
	// Repeats counts the messages that came again, and were not stored again: after a
	// lost link, or with an id that a DedupWindow had.
	Repeats uint64 `json:"repeats"`
	// Draining says that the node, or its replica set, takes no new sends.
	Draining bool `json:"draining,omitempty"`
	// ReplicaSet is nil unless the node is a replica.
	ReplicaSet *ReplicaSetStats `json:"replica_set,omitempty"`
	// Disk is nil unless the node has a directory.
	Disk *DiskStats `json:"disk,omitempty"`
}

// QueueStats describes one queue.
type QueueStats struct {
	// Name starts with "~" for the queues that the node makes.
	Name    string `json:"name"`
	Durable bool   `json:"durable"`
	// For is the topic of a subscription, or where a queue of the outbox sends.
	For Destination `json:"for,omitempty"`
	// Home is set for a lane of the outbox, and is the node that its messages are bound to.
	Home string `json:"home,omitempty"`
	// Declared is set for a subscription that was declared, as a [Subscription].
	Declared bool `json:"declared,omitempty"`

	// Messages and Bytes measure everything that the queue holds, including delayed and
	// unacknowledged messages.
	Messages       int64 `json:"messages"`
	Bytes          int64 `json:"bytes"`
	Delayed        int64 `json:"delayed"`
	Unacknowledged int   `json:"unacknowledged"`
	Consumers      int   `json:"consumers"`
	// Waiting counts the messages that wait behind an earlier one of their message group.
	Waiting int64 `json:"waiting"`
	// Oldest is when the message that has waited longest began to wait, or zero if no message
	// waits. It counts the messages that consumers hold and those that wait for a retry. A message
	// that was sent with a delay waits from the end of that delay.
	Oldest time.Time `json:"oldest,omitzero"`

	Counts
}

// Counts says what has become of a queue's messages.
type Counts struct {
	Enqueued     uint64 `json:"enqueued"`
	Acknowledged uint64 `json:"acknowledged"`
	// Redelivered counts the deliveries after a message's first.
	Redelivered  uint64 `json:"redelivered"`
	DeadLettered uint64 `json:"dead_lettered"`
	// Expired includes the expired messages that were then dead-lettered.
	Expired uint64 `json:"expired"`
	// Dropped counts the messages that DropWhenFull turned away or that were purged, the dead
	// letters that no queue took, and the messages of AMQP clients that RejectNew refused.
	Dropped uint64 `json:"dropped"`
	// Repeats counts the messages that the queue's DedupWindow turned away or, for a queue of the
	// outbox, the messages that their home reported as repeats.
	Repeats uint64 `json:"repeats"`
}

// PeerStats describes a link, or an endpoint that has no link. Such an endpoint is one that this
// node dials, or that of a discovered node which this node has used and which has failed in the
// last 24 hours.
type PeerStats struct {
	Node string `json:"node,omitempty"`
	// Endpoint is set if this node dials the peer, or the peer has failed.
	Endpoint string `json:"endpoint,omitempty"`
	Address  string `json:"address,omitempty"`
	User     string `json:"user,omitempty"`
	Linked   bool   `json:"linked"`
	// Error is why there is no link.
	Error string `json:"error,omitempty"`
	// Sent and Received count the messages on this link.
	Sent     uint64 `json:"sent"`
	Received uint64 `json:"received"`
	// Unconfirmed counts the sends that the peer has yet to confirm.
	Unconfirmed int `json:"unconfirmed"`
	// Replica is the name of a linked peer that is a replica. ReplicaSet is the id of its replica
	// set, once the replica knows that id.
	Replica    string `json:"replica,omitempty"`
	ReplicaSet string `json:"replica_set,omitempty"`
	// Key is a linked peer's CURVE public key, in Z85. It tells apart the keys that
	// share a name, and shows which key a server that was dialled holds.
	Key string `json:"key,omitempty"`
}

func statsFromWire(w *wire.Stats) Stats {
	s := Stats{Queues: []QueueStats{}, Peers: []PeerStats{}, Unrouted: w.Unrouted, Dropped: w.Dropped, Repeats: w.Repeats, Draining: w.Draining}
	for _, q := range w.Queues {
		s.Queues = append(s.Queues, QueueStats{
			Name: q.Name, Durable: q.Durable, For: Destination(q.For), Home: q.Home, Declared: q.Declared,
			Messages: q.Messages, Bytes: q.Bytes, Delayed: q.Delayed, Unacknowledged: q.Unacknowledged,
			Consumers: q.Consumers, Waiting: q.Waiting, Oldest: q.Oldest.Time(), Counts: Counts(q.Counts),
		})
	}
	s.Disk = diskStatsFromWire(w.Disk)
	if w.ReplicaSet != nil {
		s.ReplicaSet = new(replicaSetStatsFromWire(w.ReplicaSet))
	}
	for _, p := range w.Peers {
		s.Peers = append(s.Peers, PeerStats(p))
	}
	return s
}

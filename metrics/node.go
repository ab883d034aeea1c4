package metrics

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/metrics/internal/collect"
)

// The labels that stand for many queues or links.
const (
	temporary = "~tmp"
	private   = "~private"
	outbox    = "~outbox/"
	accepted  = "~accepted"
)

type nodeState struct {
	jms.Stats
	up, ready bool
}

var nodeMeasures = []collect.Measure[nodeState]{
	{Name: "skein_node_up", Help: "1 while the node runs, and 0 once it is closed or its store has failed.", Read: func(s nodeState) float64 { return oneIf(s.up) }},
	{Name: "skein_node_ready", Help: "1 while the node can take sends.", Read: func(s nodeState) float64 { return oneIf(s.ready) }},
	{Name: "skein_node_draining", Help: "1 while the node, or its replica set, is draining.", Read: func(s nodeState) float64 { return oneIf(s.Draining) }},
	{Name: "skein_node_unrouted_total", Help: "Messages for a topic that no subscription wanted.", Read: func(s nodeState) float64 { return float64(s.Unrouted) }},
	{Name: "skein_node_dropped_total", Help: "Messages deleted with their queue or subscription, and late replies.", Read: func(s nodeState) float64 { return float64(s.Dropped) }},
	{Name: "skein_node_repeats_total", Help: "Messages that came again, and were not stored again.", Read: func(s nodeState) float64 { return float64(s.Repeats) }},
}

var queueMeasures = []collect.Measure[jms.QueueStats]{
	{Name: "skein_queue_messages", Help: "Messages held, the delayed and the unacknowledged included.", Read: func(q jms.QueueStats) float64 { return float64(q.Messages) }},
	{Name: "skein_queue_bytes", Help: "Size of the messages held.", Read: func(q jms.QueueStats) float64 { return float64(q.Bytes) }},
	{Name: "skein_queue_delayed_messages", Help: "Messages whose time has not come.", Read: func(q jms.QueueStats) float64 { return float64(q.Delayed) }},
	{Name: "skein_queue_waiting_messages", Help: "Messages that wait behind an earlier one of their group.", Read: func(q jms.QueueStats) float64 { return float64(q.Waiting) }},
	{Name: "skein_queue_unacknowledged_messages", Help: "Messages that consumers hold.", Read: func(q jms.QueueStats) float64 { return float64(q.Unacknowledged) }},
	{Name: "skein_queue_consumers", Help: "Attached consumers.", Read: func(q jms.QueueStats) float64 { return float64(q.Consumers) }},
	{Name: "skein_queue_oldest_message_age_seconds", Help: "How long the oldest message has waited, or 0 if there is none.", Read: oldestAge},
	{Name: "skein_queue_enqueued_total", Help: "Messages stored.", Read: func(q jms.QueueStats) float64 { return float64(q.Enqueued) }},
	{Name: "skein_queue_acknowledged_total", Help: "Messages acknowledged.", Read: func(q jms.QueueStats) float64 { return float64(q.Acknowledged) }},
	{Name: "skein_queue_redelivered_total", Help: "Deliveries after a message's first.", Read: func(q jms.QueueStats) float64 { return float64(q.Redelivered) }},
	{Name: "skein_queue_dead_lettered_total", Help: "Messages moved to a dead-letter queue.", Read: func(q jms.QueueStats) float64 { return float64(q.DeadLettered) }},
	{Name: "skein_queue_expired_total", Help: "Messages that expired, those then dead-lettered included.", Read: func(q jms.QueueStats) float64 { return float64(q.Expired) }},
	{Name: "skein_queue_dropped_total", Help: "Messages that a full queue dropped, or that were purged.", Read: func(q jms.QueueStats) float64 { return float64(q.Dropped) }},
	{Name: "skein_queue_repeats_total", Help: "Messages that were not stored, since a dedup window had their ids.", Read: func(q jms.QueueStats) float64 { return float64(q.Repeats) }},
}

var peerMeasures = []collect.Measure[jms.PeerStats]{
	{Name: "skein_peer_links", Help: "Open links: 0 or 1 for an endpoint that the node dials.", Read: func(p jms.PeerStats) float64 { return oneIf(p.Linked) }},
	{Name: "skein_peer_unconfirmed_messages", Help: "Sends that wait for the peer's word.", Read: func(p jms.PeerStats) float64 { return float64(p.Unconfirmed) }},
	{Name: "skein_peer_sent_total", Help: "Messages sent to the peer.", Read: func(p jms.PeerStats) float64 { return float64(p.Sent) }},
	{Name: "skein_peer_received_total", Help: "Messages received from the peer.", Read: func(p jms.PeerStats) float64 { return float64(p.Received) }},
}

// Node returns a collector of n, whose metrics have n's id as the label "node". A replica
// has a new id at each start, so its label is its name in the replica set. A replica has
// the metrics of the replica set's queues only while it is the leader.
//
// The label "queue" is a queue's name in [jms.Stats]. The label "peer" is an endpoint that
// n dials, or the endpoint of a discovered node that has failed. Queues and links whose
// names are generated share a label:
//
//	queue="~tmp"                 temporary queues
//	queue="~private"             subscriptions that have no name
//	queue="~outbox/DESTINATION"  the outbox for it, whichever homes that is bound to
//	peer="~accepted"             the links that other nodes dialled
//	"~other"                     any queue or peer after the first 1,000 labels
//
// A shared counter never falls. It misses what a queue or link did between the
// last scrape and its end.
func Node(n *jms.Node) prometheus.Collector {
	label := n.ID()
	if set := n.Stats().ReplicaSet; set != nil {
		label = set.Replica
	}
	return newNodeCollector(label, func() nodeState {
		return nodeState{Stats: n.Stats(), up: n.Err() == nil, ready: n.Ready(context.Background()) == nil}
	})
}

type nodeCollector struct {
	state func() nodeState
	whole collect.Family[nodeState]
	set   replicaSetFamilies
	disk  diskFamilies

	mu     sync.Mutex // the aggregators must see snapshots in order
	queues aggregator[jms.QueueStats]
	peers  aggregator[jms.PeerStats]
}

func newNodeCollector(id string, state func() nodeState) *nodeCollector {
	owner := prometheus.Labels{"node": id}
	return &nodeCollector{
		state:  state,
		whole:  collect.NewFamily(nodeMeasures, owner),
		set:    newReplicaSetFamilies(owner),
		disk:   newDiskFamilies(owner),
		queues: aggregator[jms.QueueStats]{Family: collect.NewFamily(queueMeasures, owner, "queue"), identify: identifyQueue, lasting: []string{temporary, private}},
		peers:  aggregator[jms.PeerStats]{Family: collect.NewFamily(peerMeasures, owner, "peer"), identify: identifyPeer, lasting: []string{accepted}},
	}
}

func (c *nodeCollector) Describe(out chan<- *prometheus.Desc) {
	c.whole.Describe(out)
	c.set.describe(out)
	c.disk.describe(out)
	c.queues.Describe(out)
	c.peers.Describe(out)
}

func (c *nodeCollector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.state()
	c.whole.Emit(out, c.whole.Read(state))
	if state.ReplicaSet != nil {
		c.set.collect(out, state.ReplicaSet)
	}
	if state.Disk != nil {
		c.disk.collect(out, state.Disk)
	}
	c.queues.collect(out, state.Queues)
	c.peers.collect(out, state.Peers)
}

func identifyQueue(q jms.QueueStats) (id, label string) {
	posted := q.Home != "" || strings.HasPrefix(q.Name, outbox)
	switch {
	case posted && strings.HasPrefix(q.For.Name(), temporary):
		return q.Name, outbox + temporary
	case posted:
		return q.Name, outbox + string(q.For)
	case strings.HasPrefix(q.Name, temporary):
		return q.Name, temporary
	case strings.HasPrefix(q.Name, private):
		return q.Name, private
	}
	return q.Name, q.Name
}

func identifyPeer(p jms.PeerStats) (id, label string) {
	return p.Node + " " + p.Address + " " + p.Endpoint, cmp.Or(p.Endpoint, accepted)
}

func oldestAge(q jms.QueueStats) float64 {
	if q.Oldest.IsZero() {
		return 0
	}
	return max(time.Since(q.Oldest), 0).Seconds()
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

package metrics

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/jms"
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
	up bool
}

var nodeMeasures = []measure[nodeState]{
	{"skein_node_up", "1 while the node runs, and 0 once it is closed or its store has failed.", func(s nodeState) float64 { return oneIf(s.up) }},
	{"skein_node_unrouted_total", "Messages for a topic that no subscription wanted.", func(s nodeState) float64 { return float64(s.Unrouted) }},
	{"skein_node_dropped_total", "Messages deleted with their queue or subscription, and late replies.", func(s nodeState) float64 { return float64(s.Dropped) }},
	{"skein_node_repeats_total", "Messages that came again, and were not stored again.", func(s nodeState) float64 { return float64(s.Repeats) }},
}

var queueMeasures = []measure[jms.QueueStats]{
	{"skein_queue_messages", "Messages held, the delayed and the unacknowledged included.", func(q jms.QueueStats) float64 { return float64(q.Messages) }},
	{"skein_queue_bytes", "Size of the messages held.", func(q jms.QueueStats) float64 { return float64(q.Bytes) }},
	{"skein_queue_delayed_messages", "Messages whose time has not come.", func(q jms.QueueStats) float64 { return float64(q.Delayed) }},
	{"skein_queue_unacknowledged_messages", "Messages that consumers hold.", func(q jms.QueueStats) float64 { return float64(q.Unacknowledged) }},
	{"skein_queue_consumers", "Attached consumers.", func(q jms.QueueStats) float64 { return float64(q.Consumers) }},
	{"skein_queue_oldest_message_age_seconds", "How long the oldest message has waited, or 0 if there is none.", oldestAge},
	{"skein_queue_enqueued_total", "Messages stored.", func(q jms.QueueStats) float64 { return float64(q.Enqueued) }},
	{"skein_queue_acknowledged_total", "Messages acknowledged.", func(q jms.QueueStats) float64 { return float64(q.Acknowledged) }},
	{"skein_queue_redelivered_total", "Deliveries after a message's first.", func(q jms.QueueStats) float64 { return float64(q.Redelivered) }},
	{"skein_queue_dead_lettered_total", "Messages moved to a dead-letter queue.", func(q jms.QueueStats) float64 { return float64(q.DeadLettered) }},
	{"skein_queue_expired_total", "Messages that expired, those then dead-lettered included.", func(q jms.QueueStats) float64 { return float64(q.Expired) }},
	{"skein_queue_dropped_total", "Messages that a full queue dropped, or that were purged.", func(q jms.QueueStats) float64 { return float64(q.Dropped) }},
}

var peerMeasures = []measure[jms.PeerStats]{
	{"skein_peer_links", "Open links: 0 or 1 for an endpoint that the node dials.", func(p jms.PeerStats) float64 { return oneIf(p.Linked) }},
	{"skein_peer_unconfirmed_messages", "Sends that wait for the peer's word.", func(p jms.PeerStats) float64 { return float64(p.Unconfirmed) }},
	{"skein_peer_sent_total", "Messages sent to the peer.", func(p jms.PeerStats) float64 { return float64(p.Sent) }},
	{"skein_peer_received_total", "Messages received from the peer.", func(p jms.PeerStats) float64 { return float64(p.Received) }},
}

// Node returns a collector of n, whose metrics have its id as the label "node".
//
// The label "queue" is a queue's name in [jms.Stats], and "peer" is an endpoint
// that n dials. Things whose names are made up share a label:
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
	return newNodeCollector(n.ID(), func() nodeState { return nodeState{n.Stats(), n.Err() == nil} })
}

type nodeCollector struct {
	state func() nodeState
	whole family[nodeState]

	mu     sync.Mutex // the ledgers must see snapshots in order
	queues ledger[jms.QueueStats]
	peers  ledger[jms.PeerStats]
}

func newNodeCollector(id string, state func() nodeState) *nodeCollector {
	owner := prometheus.Labels{"node": id}
	return &nodeCollector{
		state:  state,
		whole:  newFamily(nodeMeasures, owner),
		queues: ledger[jms.QueueStats]{family: newFamily(queueMeasures, owner, "queue"), identify: identifyQueue, lasting: []string{temporary, private}},
		peers:  ledger[jms.PeerStats]{family: newFamily(peerMeasures, owner, "peer"), identify: identifyPeer, lasting: []string{accepted}},
	}
}

func (c *nodeCollector) Describe(out chan<- *prometheus.Desc) {
	c.whole.describe(out)
	c.queues.describe(out)
	c.peers.describe(out)
}

func (c *nodeCollector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.state()
	c.whole.emit(out, c.whole.read(state))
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

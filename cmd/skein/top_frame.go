package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/jms"
)

// A topFrame is what the nodes said at one moment.
type topFrame struct {
	Time  time.Time `json:"time"`
	Nodes []topNode `json:"nodes"` // in the order of --peer
}

type topNode struct {
	Endpoint string     `json:"endpoint"`
	Node     string     `json:"node"`
	Error    string     `json:"error"`
	Queues   []topQueue `json:"queues"`
	Peers    []topPeer  `json:"peers"`
	// ReplicaSet is the node's own report on its replica set, if the node is a replica.
	ReplicaSet *jms.ReplicaSetStats `json:"replica_set,omitempty"`

	showsReplicaSet bool   // whether this replica's entry shows the table of its replica set
	counting        string // identifies the source of the counters, or is empty if there are none
	answered        time.Time
}

// topRates are in messages a second, and nil with no earlier frame to go by.
type topRates struct {
	In  *float64 `json:"in_per_second"`
	Out *float64 `json:"out_per_second"`
}

type topQueue struct {
	queueEntry
	topRates
}

type topPeer struct {
	jms.PeerStats
	topRates
}

// takeFrame asks all the nodes at once.
func takeFrame(ctx context.Context, node *jms.Node, endpoints []string, timeout time.Duration) topFrame {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %s", timeout))
	defer cancel()
	frame := topFrame{Time: time.Now(), Nodes: make([]topNode, len(endpoints))}
	var asking sync.WaitGroup
	replicas, entries := map[string][]contact{}, map[string][]*topNode{} // by the id of the replica set
	for i, endpoint := range endpoints {
		frame.Nodes[i] = topNode{Endpoint: endpoint, Queues: []topQueue{}, Peers: []topPeer{}}
	}
	// A node that is not a replica is asked at once, since a dead peer may use up all the time.
	ask := func(i int, c contact) { asking.Go(func() { frame.Nodes[i].ask(ctx, node, c) }) }
	for i, c := range reach(ctx, node, endpoints, ask) {
		n := &frame.Nodes[i]
		n.Node = c.id
		if c.err != nil {
			n.Error = c.err.Error()
		} else if c.isReplica() {
			replicas[c.set], entries[c.set] = append(replicas[c.set], c), append(entries[c.set], n)
		}
	}
	for set := range replicas {
		asking.Go(func() { askReplicaSet(ctx, node, replicas[set], entries[set]) })
	}
	asking.Wait()
	return frame
}

func (n *topNode) ask(ctx context.Context, node *jms.Node, c contact) {
	stats, err := node.Admin(c.id).Stats(ctx)
	if err != nil {
		n.Error = advise(explain(ctx, err)).Error()
		return
	}
	n.take(stats, node.ID(), c.id)
}

// take enters a node's figures, without the link by which caller asked.
func (n *topNode) take(stats jms.Stats, caller, counting string) {
	n.answered, n.counting = time.Now(), counting
	for _, q := range listQueues(stats) {
		n.Queues = append(n.Queues, topQueue{queueEntry: q})
	}
	slices.SortStableFunc(n.Queues, func(a, b topQueue) int { return cmp.Compare(b.Messages, a.Messages) })
	for _, p := range listPeers(stats, caller) {
		n.Peers = append(n.Peers, topPeer{PeerStats: p})
	}
}

// failure returns why the first node did not answer, unless some node did.
func (f topFrame) failure() error {
	if slices.ContainsFunc(f.Nodes, func(n topNode) bool { return n.Error == "" }) {
		return nil
	}
	return fmt.Errorf("%s: %s", f.Nodes[0].Endpoint, f.Nodes[0].Error)
}

func (f topFrame) setRates(last topFrame) {
	for _, n := range f.Nodes {
		i := slices.IndexFunc(last.Nodes, func(before topNode) bool { return before.counting == n.counting })
		if n.counting != "" && i >= 0 && n.answered.After(last.Nodes[i].answered) {
			n.setRates(last.Nodes[i])
		}
	}
}

// setRates counts from zero for a queue or a link that is new.
func (n topNode) setRates(before topNode) {
	elapsed := n.answered.Sub(before.answered)
	queues, peers := map[string]jms.Counts{}, map[string]jms.PeerStats{}
	for _, q := range before.Queues {
		queues[q.Name] = q.Counts
	}
	for _, p := range before.Peers {
		peers[p.Node+" "+p.Address] = p.PeerStats
	}
	for i, q := range n.Queues {
		was := queues[q.Name]
		n.Queues[i].topRates = topRates{rate(was.Enqueued, q.Enqueued, elapsed), rate(was.Acknowledged, q.Acknowledged, elapsed)}
	}
	for i, p := range n.Peers {
		was := peers[p.Node+" "+p.Address]
		n.Peers[i].topRates = topRates{rate(was.Received, p.Received, elapsed), rate(was.Sent, p.Sent, elapsed)}
	}
}

// rate returns the rate at which a counter has grown. A counter that has fallen is assumed
// to have restarted from zero.
func rate(before, now uint64, elapsed time.Duration) *float64 {
	if now >= before {
		now -= before
	}
	return new(math.Round(float64(now)/elapsed.Seconds()*100) / 100)
}

package jms

import (
	"maps"
	"slices"
	"time"

	"github.com/skeinmq/skein/internal/linking"
)

// currentInterest implements [linking.Linker.Interest]. ofHomes returns the interest of the node's
// homes. currentInterest takes the lock and calls ofHomes with the lock held, so that the returned
// channel reports every change that the result lacks.
func (cl *client) currentInterest(lately time.Duration, ofHomes func() linking.Interest) (linking.Interest, <-chan struct{}) {
	now := time.Now()
	cl.mu.Lock()
	defer cl.mu.Unlock()
	stored := ofHomes()
	homes, keyed, uses, nodes := stored.Homes, stored.Keyed, stored.Uses, stored.Nodes
	var replicaSet string
	if cl.replica != nil {
		replicaSet = cl.replica.leadership.Home
		if last := cl.replicaSetHosted[replicaSet]; last != nil {
			homes = append(homes, last.All()...)
			for _, k := range last.Keys.All() {
				keyed = append(keyed, k.Destination)
			}
		}
	}
	for key, r := range cl.sender.routes {
		if r.used || len(r.waiting)+r.waiters > 0 {
			r.used, r.seenUsed = false, now
		}
		if now.Sub(r.seenUsed) > lately {
			r.seenUsed = time.Time{}
		} else if key.hasOneDestination() {
			uses = append(uses, key.destination)
		}
	}
	var consumes []string
	for c := range cl.consumers {
		consumes = append(consumes, c.attach.Destination)
	}
	if cl.draining() { // a draining node needs the other homes of all its destinations, as a consumer would
		consumes = append(consumes, homes...)
	}
	for _, s := range cl.sender.sendStreams {
		if len(s.inFlight) > 0 {
			nodes = append(nodes, s.home)
		}
	}
	for _, c := range cl.subscriptions {
		if c.Ending {
			nodes = append(nodes, c.Home)
		}
	}
	nodes = slices.AppendSeq(nodes, maps.Keys(cl.awaitedNodes))
	nodes = slices.DeleteFunc(nodes, func(id string) bool { return id == cl.id || id == replicaSet })
	return linking.Interest{
		Homes: distinct(homes), Keyed: distinct(keyed), Uses: distinct(append(uses, consumes...)), Consumes: distinct(consumes),
		Set: replicaSet, Nodes: distinct(nodes),
	}, cl.interest.next()
}

// setOnline implements [linking.Linker.SetOnline]. It takes the lock.
func (cl *client) setOnline(ids map[string]bool) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	cl.online = maps.Clone(ids)
	cl.resumeRoutes()
}

// setDownPeers implements [linking.Linker.SetDown]. It takes the lock.
func (cl *client) setDownPeers(peers []linking.DownPeer) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	cl.downPeers = peers
}

// reachable reports whether there is a link to a node, or there may soon be.
func (cl *client) reachable(id string) bool {
	return cl.conns[id] != nil || cl.online[id]
}

// use records that the node uses r's destination. It reads no clock, since it runs for each
// message.
func (r *route) use() {
	r.used = true
	if r.seenUsed.IsZero() && r.hasOneDestination() {
		r.client.interest.raise()
	}
}

// needNode adds a node to the client's interest until done is called. Both are called with mu held.
func (cl *client) needNode(id string) (done func()) {
	cl.awaitedNodes[id]++
	cl.interest.raise()
	return func() {
		cl.awaitedNodes[id]--
		if cl.awaitedNodes[id] == 0 {
			delete(cl.awaitedNodes, id)
		}
	}
}

func (cl *client) raiseInterest() {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	cl.interest.raise()
}

func distinct(all []string) []string {
	slices.Sort(all)
	return slices.Compact(all)
}

package jms

import "slices"

// Interest is what a node has to do with, for those who choose its links. Each
// list is in order.
type Interest struct {
	// Homes are the destinations that it is a home of.
	Homes []Destination
	// Uses are those that it consumes from or has lately sent to.
	Uses []Destination
	// Nodes are the ids of the homes that it has unfinished business with.
	Nodes []string
}

// Interest returns the node's interest now, and a channel that is closed when
// its Homes change or its Uses may have grown.
func (n *Node) Interest() (Interest, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	homes, uses, nodes := n.home.Interest()
	for key := range n.sender.routes {
		if key.commit == "" {
			uses = append(uses, key.destination)
		}
	}
	for c := range n.consumers {
		uses = append(uses, c.attach.Destination)
	}
	for _, s := range n.sender.streams {
		if len(s.flight) > 0 {
			nodes = append(nodes, s.home)
		}
	}
	for _, c := range n.covers {
		if c.Ending {
			nodes = append(nodes, c.Home)
		}
	}
	nodes = slices.DeleteFunc(nodes, func(id string) bool { return id == n.ID() })
	return Interest{distinct[Destination](homes), distinct[Destination](uses), distinct[string](nodes)}, n.interest.next()
}

// showInterest counts a destination among the node's uses, as a send would.
func (n *Node) showInterest(destination string) { n.route(routeKey{destination: destination}) }

func (n *Node) raiseInterest() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.interest.raise()
}

func distinct[T ~string](all []string) (out []T) {
	slices.Sort(all)
	for _, s := range slices.Compact(all) {
		out = append(out, T(s))
	}
	return out
}

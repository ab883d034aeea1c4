package jms

import (
	"maps"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Linker opens and closes links as a node needs them, beside those to its
// static peers. It is for package discovery, and other ways of finding nodes.
type Linker struct {
	node   *Node
	online map[string]bool
}

// NewLinker returns the node's Linker. There is one at a time: a second is an
// [ErrInUse].
func (n *Node) NewLinker() (l *Linker, err error) {
	err = n.locked(func() error {
		if n.linker != nil {
			return wire.InUse.Errorf("something else already chooses the node's links")
		}
		l = &Linker{node: n}
		n.linker = l
		return nil
	})
	return l, err
}

// Close lets the node have another Linker. The links stay.
func (l *Linker) Close() error {
	l.SetOnline(nil)
	return l.node.locked(func() error {
		if l.node.linker == l {
			l.node.linker = nil
		}
		return nil
	})
}

// Connect keeps a link to the node at endpoint, until Disconnect.
func (l *Linker) Connect(endpoint string) error { return l.node.links.Connect(endpoint, link.Found) }

// Disconnect undoes the Linker's Connect. A link to a static peer stays.
func (l *Linker) Disconnect(endpoint string) error {
	return l.node.links.Disconnect(endpoint, link.Found)
}

// Authenticates reports whether the node checks who dials it. A link works both
// ways, so such a node must not dial just anyone.
func (l *Linker) Authenticates() bool { return l.node.links.Authenticates() }

// SetOnline gives the ids of the nodes that the Linker could link to. A send to a
// temporary destination of one of them waits for the link, and does not fail.
func (l *Linker) SetOnline(ids map[string]bool) {
	l.node.mu.Lock()
	defer l.node.mu.Unlock()
	l.online = maps.Clone(ids)
	l.node.sender.resume()
}

// reachable reports whether there is a link to a node, or there may soon be.
func (n *Node) reachable(id string) bool {
	return n.conns[id] != nil || n.linker != nil && n.linker.online[id]
}

// Interest is what a node has to do with. Each list is in order.
type Interest struct {
	// Homes are the destinations that it is a home of.
	Homes []Destination
	// Uses are those that it consumes from, has messages for, or has lately sent to.
	Uses []Destination
	// Nodes are the ids of the nodes that it has unfinished business with.
	Nodes []string
}

// Interest returns the node's interest now, and a channel that is closed when
// its Homes change or the rest may have grown. A send counts for as long as
// lately, from the first call after it.
func (l *Linker) Interest(lately time.Duration) (Interest, <-chan struct{}) {
	n, now := l.node, time.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	homes, uses, nodes := n.home.Interest()
	for key, r := range n.sender.routes {
		if r.used || len(r.waiting)+r.crowd > 0 {
			r.used, r.seenUsed = false, now
		}
		if now.Sub(r.seenUsed) > lately {
			r.seenUsed = time.Time{}
		} else if key.commit == "" {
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
	nodes = slices.AppendSeq(nodes, maps.Keys(n.called))
	nodes = slices.DeleteFunc(nodes, func(id string) bool { return id == n.ID() })
	return Interest{distinct[Destination](homes), distinct[Destination](uses), distinct[string](nodes)}, n.interest.next()
}

// use counts r's destination among the node's uses. It reads no clock, since it
// runs for each message.
func (r *route) use() {
	if r.used = true; r.seenUsed.IsZero() && r.commit == "" {
		r.node.interest.raise()
	}
}

// needNode counts a node in the interest until done. Both are called with mu held.
func (n *Node) needNode(id string) (done func()) {
	n.called[id]++
	n.interest.raise()
	return func() {
		if n.called[id]--; n.called[id] == 0 {
			delete(n.called, id)
		}
	}
}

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

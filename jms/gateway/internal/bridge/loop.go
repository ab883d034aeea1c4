package bridge

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/wellknown"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

// maxCrossings ends a loop that runs through several bridges, none of which can
// see it by itself.
const maxCrossings = 16

// A loopGuard breaks loops. Each crossing of a bridge adds a stamp to the message's Via
// property. The stamp stands for this node, this bridge, and the destination at the node.
//
// A topic or an exchange has already handed a message to all who want it. So a message that
// would cross there a second time is an echo, and is dropped. A queue has the only copy of its
// messages. So a message that comes in to a queue is always stored, and the bridge leaves it
// to the queue's other consumers.
//
// The stamp of a message that leaves a queue ends in an exit, which stands for only the node
// and the destination. Any bridge of the node can recognise the message by that exit.
type loopGuard struct {
	home func() string
	cfg  *gateway.Config
}

func newLoopGuard(node *jms.Node, cfg *gateway.Config) loopGuard { return loopGuard{homeID(node), cfg} }

// homeID returns a function that gives the id under which the node's messages are stored. The
// replicas of a replica set share the set's id, so that each recognises what another replica's
// bridge has sent. A replica may not know that id yet, but until it does it can store nothing
// in the set.
func homeID(node *jms.Node) func() string {
	if node.Stats().ReplicaSet == nil {
		return node.ID
	}
	var known atomic.Pointer[string]
	return func() string {
		if id := known.Load(); id != nil {
			return *id
		}
		id := node.Stats().ReplicaSet.ID
		if id != "" {
			known.Store(&id)
		}
		return id
	}
}

// stamp returns the stamp of this bridge for a crossing at d.
func (g loopGuard) stamp(d jms.Destination) string {
	if d.IsTopic() { // a wildcard's messages come back under another name
		for _, route := range g.cfg.Out {
			if route.From.Overlaps(d) {
				d = route.From
				break
			}
		}
	}
	return shortHash(g.home() + "/" + g.cfg.Name + "/" + string(d))
}

// exit returns the end of the stamp for a message that was stored at d and now leaves the
// node.
func (g loopGuard) exit(d jms.Destination) string { return g.anyExit() + shortHash(string(d)) }

// anyExit returns what each exit from this node starts with.
func (g loopGuard) anyExit() string { return "-" + shortHash(g.home()) + "-" }

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

// hasLeft reports whether a bridge took m from a queue that a send to d may reach. A
// topic or an exchange may be bound to any queue of the node.
func (g loopGuard) hasLeft(m *codec.Message, d jms.Destination) bool {
	via, _ := m.Property(mapping.Via).AsString()
	switch {
	case via == "": // the common case, which needs no hashing
		return false
	case d == jms.Queue(d.Name()):
		return strings.Contains(via, g.exit(d))
	default:
		return strings.Contains(via, g.anyExit())
	}
}

// cross adds a stamp for d to m, unless m is an echo. The stamp ends in exit.
func (g loopGuard) cross(m *codec.Message, d jms.Destination, exit string) (echo bool, err error) {
	via, _ := m.Property(mapping.Via).AsString()
	stamps, stamp := strings.Fields(via), g.stamp(d)
	switch seen := slices.ContainsFunc(stamps, func(old string) bool { return strings.HasPrefix(old, stamp) }); {
	case seen && d != jms.Queue(d.Name()):
		return true, nil
	case len(stamps) >= maxCrossings:
		return false, fmt.Errorf("it has crossed %d bridges, so they form a loop", len(stamps))
	}
	m.SetProperty(mapping.Via, codec.StringValue(strings.Join(append(stamps, stamp+exit), " ")))
	return false, nil
}

// leave is cross for a message that a route has taken.
func (g loopGuard) leave(m *codec.Message, route *gateway.Out) (echo bool, err error) {
	sentTo := jms.Destination(m.Destination)
	if route.From.IsTopic() {
		return g.cross(m, sentTo, "")
	}
	if _, err := g.cross(m, route.From, g.exit(route.From)); err != nil || sentTo == route.From {
		return false, err
	}
	_, err = g.cross(m, sentTo, g.exit(sentTo))
	return false, err
}

// selector returns a route's selector, narrowed so that the route leaves in its queue the
// messages that this bridge has brought there.
func (g loopGuard) selector(route *gateway.Out) string {
	if route.From.IsTopic() || !slices.ContainsFunc(g.cfg.In, func(in gateway.In) bool { return in.To == route.From }) {
		return route.Selector
	}
	fresh := fmt.Sprintf("(%[1]s IS NULL OR %[1]s NOT LIKE '%%%[2]s%%')", mapping.Via, g.stamp(route.From))
	own, converts := strings.CutPrefix(route.Selector, wellknown.ConvertStrings)
	if strings.TrimSpace(own) != "" {
		fresh += " AND (" + own + ")"
	}
	if converts {
		return wellknown.ConvertStrings + fresh
	}
	return fresh
}

package bridge

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

// maxCrossings ends a loop that runs through several bridges, none of which can
// see it by itself.
const maxCrossings = 16

// A trail breaks loops. Each crossing adds a mark to the message, which stands
// for this node, this bridge, and the destination at the node.
//
// A topic or an exchange has handed a message to all who want it, so one that
// would cross there a second time is an echo, and is dropped. A queue has the
// only copy, so what comes in to it is always stored, and is left to its other
// consumers.
//
// The mark of a message that leaves a queue ends in an exit, which stands for the node
// and the destination alone. By that, any bridge of the node knows the message again.
type trail struct {
	home func() string
	cfg  *gateway.Config
}

func newTrail(node *jms.Node, cfg *gateway.Config) trail { return trail{homeID(node), cfg} }

// homeID returns a way to the id that the node's messages are stored under. The members of
// a replica set share their set's, so that each knows what another's bridge has sent. A
// member may have yet to learn that, and until then it can store nothing there.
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

func (t trail) mark(d jms.Destination) string {
	if d.IsTopic() { // a wildcard's messages come back under another name
		for _, route := range t.cfg.Out {
			if route.From.Overlaps(d) {
				d = route.From
				break
			}
		}
	}
	return shortHash(t.home() + "/" + t.cfg.Name + "/" + string(d))
}

// exit returns the end of the mark of a message that was stored at d, and leaves.
func (t trail) exit(d jms.Destination) string { return t.anyExit() + shortHash(string(d)) }

// anyExit returns what each exit from this node starts with.
func (t trail) anyExit() string { return "-" + shortHash(t.home()) + "-" }

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

// hasLeft reports whether a bridge took m from a queue that a send to d may reach. A
// topic or an exchange may be bound to any queue of the node.
func (t trail) hasLeft(m *codec.Message, d jms.Destination) bool {
	via, _ := m.Property(mapping.Via).AsString()
	switch {
	case via == "": // as for most messages, which are so spared the hashes
		return false
	case d == jms.Queue(d.Name()):
		return strings.Contains(via, t.exit(d))
	default:
		return strings.Contains(via, t.anyExit())
	}
}

// cross marks m as crossing at d, unless it is an echo. The mark ends in exit.
func (t trail) cross(m *codec.Message, d jms.Destination, exit string) (echo bool, err error) {
	via, _ := m.Property(mapping.Via).AsString()
	marks, mark := strings.Fields(via), t.mark(d)
	switch seen := slices.ContainsFunc(marks, func(old string) bool { return strings.HasPrefix(old, mark) }); {
	case seen && d != jms.Queue(d.Name()):
		return true, nil
	case len(marks) >= maxCrossings:
		return false, fmt.Errorf("it has crossed %d bridges, so they form a loop", len(marks))
	}
	m.SetProperty(mapping.Via, codec.StringValue(strings.Join(append(marks, mark+exit), " ")))
	return false, nil
}

// leave is cross for a message that a route has taken.
func (t trail) leave(m *codec.Message, route *gateway.Out) (echo bool, err error) {
	sentTo := jms.Destination(m.Destination)
	if route.From.IsTopic() {
		return t.cross(m, sentTo, "")
	}
	if _, err := t.cross(m, route.From, t.exit(route.From)); err != nil || sentTo == route.From {
		return false, err
	}
	_, err = t.cross(m, sentTo, t.exit(sentTo))
	return false, err
}

// selector returns that of a route, narrowed to leave in its queue what this
// bridge has brought there.
func (t trail) selector(route *gateway.Out) string {
	if route.From.IsTopic() || !slices.ContainsFunc(t.cfg.In, func(in gateway.In) bool { return in.To == route.From }) {
		return route.Selector
	}
	fresh := fmt.Sprintf("(%[1]s IS NULL OR %[1]s NOT LIKE '%%%[2]s%%')", mapping.Via, t.mark(route.From))
	own, converts := strings.CutPrefix(route.Selector, mapping.ConvertStrings)
	if strings.TrimSpace(own) != "" {
		fresh += " AND (" + own + ")"
	}
	if converts {
		return mapping.ConvertStrings + fresh
	}
	return fresh
}

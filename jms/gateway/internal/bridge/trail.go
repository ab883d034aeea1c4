package bridge

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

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
type trail struct {
	owner string
	cfg   *gateway.Config
}

func newTrail(node string, cfg *gateway.Config) trail { return trail{node + "/" + cfg.Name, cfg} }

func (t trail) mark(d jms.Destination) string {
	if d.IsTopic() { // a wildcard's messages come back under another name
		for _, route := range t.cfg.Out {
			if route.From.Overlaps(d) {
				d = route.From
				break
			}
		}
	}
	sum := sha256.Sum256([]byte(t.owner + "/" + string(d)))
	return hex.EncodeToString(sum[:6])
}

// cross marks m as crossing at d, unless it is an echo.
func (t trail) cross(m *codec.Message, d jms.Destination) (echo bool, err error) {
	via, _ := m.Property(mapping.Via).AsString()
	marks, mark := strings.Fields(via), t.mark(d)
	switch seen := slices.Contains(marks, mark); {
	case seen && d != jms.Queue(d.Name()):
		return true, nil
	case len(marks) >= maxCrossings:
		return false, fmt.Errorf("it has crossed %d bridges, so they form a loop", len(marks))
	}
	m.SetProperty(mapping.Via, codec.StringValue(strings.Join(append(marks, mark), " ")))
	return false, nil
}

// leave is cross for a message that a route has taken.
func (t trail) leave(m *codec.Message, route *gateway.Out) (echo bool, err error) {
	if !route.From.IsTopic() {
		if _, err := t.cross(m, route.From); err != nil || m.Destination == string(route.From) {
			return false, err
		}
	}
	echo, err = t.cross(m, jms.Destination(m.Destination))
	return echo && route.From.IsTopic(), err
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

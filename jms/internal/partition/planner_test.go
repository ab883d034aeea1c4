package partition

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const orders = "queue:orders"

var someGroup = wire.Key{Group: "g"}

// homeWith returns what a home of an ordered queue hosts.
func homeWith(node string, p wire.Partitions) *hosted.Set {
	s := hosted.New(node)
	s.Update(&wire.Op{Add: []string{orders}, Keyed: []wire.Keyed{{Destination: orders, Groups: true, Partitions: p}}})
	return s
}

func TestFirstPlanWaitsAWhileForLinksThatMayCome(t *testing.T) {
	divided := wire.Partitions{Homes: []string{"a"}, Since: 1}
	for name, test := range map[string]struct {
		linking Linking
		has     wire.Partitions
		other   *hosted.Set
		wait    wire.Millis
	}{
		"no link may come":                  {},
		"a dial is under way":               {linking: Linking{Dialling: true}, wait: dialWait},
		"a peer has yet to say what it has": {other: hosted.New("b"), wait: dialWait},
		"discovery":                         {linking: Linking{Discovering: true}, wait: discoveryWait},
		"a dial, and a list":                {linking: Linking{Dialling: true}, has: divided, wait: recheckWait},
		"discovery, and a list":             {linking: Linking{Discovering: true}, has: divided},
	} {
		p, linked := NewPlanner(func() Linking { return test.linking }), []*hosted.Set{homeWith("a", test.has)}
		if test.other != nil {
			linked = append(linked, test.other)
		}
		const start = 100
		now := wire.Millis(start)
		for plan := p.plan(orders, linked, now); plan.HomeOf(someGroup) != "a"; plan = p.plan(orders, linked, now) {
			assert.Equal(t, Undecided, plan.HomeOf(someGroup), name)
			assert.Empty(t, plan.HomeOf(wire.Key{ID: "no group"}), name)
			now = max(now+1, plan.RetryAt)
		}
		assert.Equal(t, test.wait, now-start, name)
	}
}

func TestLaterDialDoesNotInterruptAPlan(t *testing.T) {
	var linking Linking
	p, linked := NewPlanner(func() Linking { return linking }), []*hosted.Set{homeWith("a", wire.Partitions{})}
	p.plan(orders, linked, 1)
	linking.Dialling = true
	plan := p.plan(orders, append(linked, homeWith("b", wire.Partitions{})), 2)
	assert.Equal(t, []string{"a"}, plan.Keyed.Partitions.Homes)
	assert.Equal(t, []string{"a", "b"}, plan.Lacking)
}

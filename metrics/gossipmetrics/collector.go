package gossipmetrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/discovery"
	"github.com/skeinmq/skein/metrics/internal/collect"
)

var groupMeasures = []collect.Measure[discovery.Stats]{
	{Name: "skein_gossip_joins_total", Help: "Times that another member arrived or came back.", Read: func(s discovery.Stats) float64 { return float64(s.Joins) }},
	{Name: "skein_gossip_leaves_total", Help: "Times that a member left on purpose.", Read: func(s discovery.Stats) float64 { return float64(s.Leaves) }},
	{Name: "skein_gossip_failures_total", Help: "Times that a member failed or was cut off.", Read: func(s discovery.Stats) float64 { return float64(s.Failures) }},
	{Name: "skein_gossip_refused_total", Help: "Members' messages and records that were malformed or too large.", Read: func(s discovery.Stats) float64 { return float64(s.Refused) }},
	{Name: "skein_gossip_name_conflicts_total", Help: "Times that this member's name was seen at another address.", Read: func(s discovery.Stats) float64 { return float64(s.NameConflicts) }},
	{Name: "skein_gossip_unreachable_seeds", Help: "Seeds that are not in the group, and could not be joined.", Read: func(s discovery.Stats) float64 { return float64(s.UnreachableSeeds) }},
	{Name: "skein_gossip_health_score", Help: "0 while this member's probes are answered in time, and up to 3 while it or its network struggles.", Read: func(s discovery.Stats) float64 { return float64(s.HealthScore) }},
}

var stateMeasures = []collect.Measure[int]{
	{Name: "skein_gossip_members", Help: "Members in each state, this one included.", Read: func(count int) float64 { return float64(count) }},
}

var memberMeasures = []collect.Measure[float64]{
	{Name: "skein_gossip_member_up", Help: "1 for a member that is online, and 0 for a day after it has failed.", Read: func(up float64) float64 { return up }},
}

// Group returns a collector of the gossip group g. A registry can have only one such
// collector.
//
// Each member that is online or has failed has a series of its own, with its name as the
// label "member". A group has at most 1,024 of either kind.
func Group(g *discovery.Group) prometheus.Collector { return newCollector(g.Stats) }

func newCollector(stats func() discovery.Stats) *collector {
	return &collector{
		stats:   stats,
		whole:   collect.NewFamily(groupMeasures, nil),
		states:  collect.NewFamily(stateMeasures, nil, "state"),
		members: collect.NewFamily(memberMeasures, nil, "member"),
	}
}

type collector struct {
	stats   func() discovery.Stats
	whole   collect.Family[discovery.Stats]
	states  collect.Family[int]
	members collect.Family[float64]
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	c.whole.Describe(out)
	c.states.Describe(out)
	c.members.Describe(out)
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	stats := c.stats()
	c.whole.Emit(out, c.whole.Read(stats))
	for state, count := range map[string]int{"alive": len(stats.Alive), "failed": len(stats.Failed)} {
		c.states.Emit(out, c.states.Read(count), state)
	}
	up := map[string]float64{} // a series must not come twice
	for _, failure := range stats.Failed {
		up[collect.ValidLabel(failure.Member.Name)] = 0
	}
	for _, name := range stats.Alive {
		up[collect.ValidLabel(name)] = 1
	}
	for name, value := range up {
		c.members.Emit(out, c.members.Read(value), name)
	}
}

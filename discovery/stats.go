package discovery

import (
	"maps"
	"slices"
	"time"
)

// Stats is a snapshot of what a member knows about its gossip group. The counters start at zero
// when the member joins.
type Stats struct {
	// Alive has the names of the members that answer, this one included, in order.
	Alive []string `json:"alive"`
	// Failed has the members that failed or were cut off in the last 24 hours, and have not
	// come back, in order of name. It has the latest 1,024 at most.
	Failed []Failure `json:"failed"`

	// Joins counts the times that another member arrived. Leaves counts the times that a member
	// left on purpose, and Failures the times that a member disappeared without saying goodbye.
	Joins    uint64 `json:"joins"`
	Leaves   uint64 `json:"leaves"`
	Failures uint64 `json:"failures"`
	// Refused counts the members' messages and records that were malformed or too large.
	Refused uint64 `json:"refused"`
	// NameConflicts counts the times that this member's name was seen at another address.
	NameConflicts uint64 `json:"name_conflicts"`
	// UnreachableSeeds counts the seeds that are not in the group, and could not be joined.
	UnreachableSeeds int `json:"unreachable_seeds"`
	// HealthScore is 0 while this member's probes are answered in time. It rises to at most 3 while
	// the member or its network is too slow.
	HealthScore int `json:"health_score"`
}

// A Failure is a member as it was when it failed or was cut off.
type Failure struct {
	Member Member    `json:"member"`
	Since  time.Time `json:"since"`
}

// counters are guarded by the group's lock.
type counters struct {
	joins, leaves, failures, refused, nameConflicts uint64
}

// Stats returns a snapshot of the group.
func (g *Group) Stats() Stats {
	score := g.list.GetHealthScore()
	g.mu.Lock()
	defer g.mu.Unlock()
	s := Stats{
		Alive: slices.Sorted(maps.Keys(g.peers)), Failed: []Failure{},
		Joins: g.counts.joins, Leaves: g.counts.leaves, Failures: g.counts.failures,
		Refused: g.counts.refused, NameConflicts: g.counts.nameConflicts,
		UnreachableSeeds: int(g.unreachableSeeds.Load()), HealthScore: score,
	}
	for _, name := range slices.Sorted(maps.Keys(g.failed)) {
		f := g.failed[name]
		s.Failed = append(s.Failed, Failure{f.member(), f.since})
	}
	return s
}

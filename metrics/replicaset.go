package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/metrics/internal/collect"
)

var replicaSetMeasures = []collect.Measure[*jms.ReplicaSetStats]{
	{Name: "skein_replica_set_has_leader", Help: "1 while this replica knows of a leader of its replica set.", Read: func(s *jms.ReplicaSetStats) float64 { return oneIf(s.Leader != "") }},
	{Name: "skein_replica_set_term", Help: "The replica set's term, which grows with each election.", Read: func(s *jms.ReplicaSetStats) float64 { return float64(s.Term) }},
	{Name: "skein_replica_set_log_bytes", Help: "Size of this replica's log.", Read: func(s *jms.ReplicaSetStats) float64 { return float64(s.LogBytes) }},
	{Name: "skein_replica_set_leader_changes_total", Help: "Times that this replica has seen a new leader.", Read: func(s *jms.ReplicaSetStats) float64 { return float64(s.LeaderChanges) }},
	{Name: "skein_replica_set_snapshots_total", Help: "Whole copies of the home that this replica has received.", Read: func(s *jms.ReplicaSetStats) float64 { return float64(s.Snapshots) }},
	{Name: "skein_replica_set_repairs_total", Help: "Times that this replica found its own copy damaged.", Read: func(s *jms.ReplicaSetStats) float64 { return float64(s.Repairs) }},
}

var lagMeasures = []collect.Measure[uint64]{
	{Name: "skein_replica_lag_entries", Help: "Entries by which a replica's log is behind the longest.", Read: func(lag uint64) float64 { return float64(lag) }},
}

var roleMeasures = []collect.Measure[bool]{
	{Name: "skein_replica_role", Help: "1 for the role that a replica has, as this replica sees it, and 0 for the other roles.", Read: oneIf},
}

var roles = []jms.ReplicaRole{jms.RoleLeader, jms.RoleFollower, jms.RoleCandidate, jms.RoleLearner, jms.RoleJoining, jms.RoleUnreachable}

// replicaSetFamilies are the metrics of a replica set, as one replica sees it.
type replicaSetFamilies struct {
	whole collect.Family[*jms.ReplicaSetStats]
	lag   collect.Family[uint64]
	role  collect.Family[bool]
}

func newReplicaSetFamilies(owner prometheus.Labels) replicaSetFamilies {
	return replicaSetFamilies{
		whole: collect.NewFamily(replicaSetMeasures, owner),
		lag:   collect.NewFamily(lagMeasures, owner, "replica"),
		role:  collect.NewFamily(roleMeasures, owner, "replica", "role"),
	}
}

func (f replicaSetFamilies) describe(out chan<- *prometheus.Desc) {
	f.whole.Describe(out)
	f.lag.Describe(out)
	f.role.Describe(out)
}

// collect emits the metrics. A replica that is being replaced has two entries under one
// name, and a series must not come twice. So that name gets the roles of both entries, and
// the greater lag.
func (f replicaSetFamilies) collect(out chan<- prometheus.Metric, set *jms.ReplicaSetStats) {
	f.whole.Emit(out, f.whole.Read(set))
	lags, held := map[string]uint64{}, map[string][]jms.ReplicaRole{}
	for _, r := range set.Replicas {
		name := collect.ValidLabel(r.Name)
		lags[name], held[name] = max(lags[name], r.Lag), append(held[name], r.Role)
	}
	for name, lag := range lags {
		f.lag.Emit(out, f.lag.Read(lag), name)
		for _, role := range roles {
			f.role.Emit(out, f.role.Read(slices.Contains(held[name], role)), name, string(role))
		}
	}
}

package metrics

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
)

// openReplica opens one of the replicas a, b and c of a set that belongs to this test.
func openReplica(t *testing.T, name string) *jms.Node {
	base := "inproc://" + t.Name()
	return open(t, jms.Config{Dir: t.TempDir(), Replica: name, Replicas: map[string]string{"a": base + "a", "b": base + "b", "c": base + "c"}})
}

func TestAReplicasMetricsFollowItsSet(t *testing.T) {
	a := openReplica(t, "a")
	collector := Node(a)
	expect(t, collector, "skein_replica_set_has_leader", `# HELP skein_replica_set_has_leader 1 while this replica knows of a leader of its replica set.
# TYPE skein_replica_set_has_leader gauge
skein_replica_set_has_leader{node="a"} 0`)

	b, c := openReplica(t, "b"), openReplica(t, "c")
	await := func(want series) {
		t.Helper()
		require.EventuallyWithT(t, func(check *assert.CollectT) { assert.Subset(check, scrape(t, collector), want) }, time.Minute, 10*time.Millisecond)
	}
	await(series{"skein_replica_set_has_leader": 1, "skein_replica_lag_entries b": 0, "skein_replica_role b unreachable": 0})
	assert.Positive(t, scrape(t, collector)["skein_replica_set_term"])

	require.NoError(t, b.Close())
	require.NoError(t, c.Close())
	await(series{"skein_replica_set_has_leader": 0, "skein_replica_role b unreachable": 1, "skein_replica_role c unreachable": 1})

	require.NoError(t, a.Close())
	assert.Subset(t, scrape(t, collector), series{"skein_node_up": 0})
}

func TestAReplicaThatIsBeingReplacedHasOneSeriesOfEach(t *testing.T) {
	stats := jms.Stats{ReplicaSet: &jms.ReplicaSetStats{Leader: "a", Term: 2, LogBytes: 3, LeaderChanges: 4, Snapshots: 5, Repairs: 6, Replicas: []jms.ReplicaStats{
		{Name: "a", Role: jms.RoleLeader}, {Name: "b", Role: jms.RoleLearner, Lag: 9}, {Name: "b", Role: jms.RoleUnreachable, Lag: 1},
	}}}
	assert.Subset(t, scrape(t, replay(&stats)), series{
		"skein_replica_set_has_leader": 1, "skein_replica_set_term": 2, "skein_replica_set_log_bytes": 3,
		"skein_replica_set_leader_changes_total": 4, "skein_replica_set_snapshots_total": 5, "skein_replica_set_repairs_total": 6,
		"skein_replica_lag_entries a": 0, "skein_replica_role a leader": 1, "skein_replica_role a follower": 0,
		"skein_replica_lag_entries b": 9, "skein_replica_role b learner": 1, "skein_replica_role b unreachable": 1,
	})
}

func TestANodeThatIsNoReplicaHasNoMetricsOfASet(t *testing.T) {
	assert.NotContains(t, scrape(t, Node(open(t, jms.Config{}))), "skein_replica_set_has_leader")
}

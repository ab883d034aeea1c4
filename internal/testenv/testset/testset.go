// Package testset starts replica sets for the tests of the packages above jms.
//
// Of Skein's packages it imports only jms and testenv.
package testset

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
)

// Start returns the three replicas of a replica set in this process, the leader first. Each
// replica has the settings of base.
func Start(t *testing.T, base jms.Config) []*jms.Node {
	t.Helper()
	base.Replicas = map[string]string{}
	for _, name := range []string{"a", "b", "c"} {
		base.Replicas[name] = "inproc://" + t.Name() + "/" + name
	}
	var replicas []*jms.Node
	for name := range base.Replicas {
		base.Replica, base.Dir = name, t.TempDir()
		n, err := jms.Open(base)
		require.NoError(t, err)
		t.Cleanup(func() { _ = n.Close() })
		replicas = append(replicas, n)
	}
	ctx := testenv.Within(t, time.Minute)
	require.NoError(t, replicas[0].Admin(replicas[0].ID()).Declare(ctx, base.Resources))

	leader := -1
	require.Eventually(t, func() bool {
		leader = slices.IndexFunc(replicas, leadsAWholeReplicaSet)
		return leader >= 0
	}, time.Minute, time.Millisecond)
	replicas[0], replicas[leader] = replicas[leader], replicas[0]
	return replicas
}

// leadsAWholeReplicaSet reports whether n is the leader, and every replica has a copy of the data.
func leadsAWholeReplicaSet(n *jms.Node) bool {
	stats := n.Stats().ReplicaSet
	return stats.Leader == stats.Replica && !slices.ContainsFunc(stats.Replicas, func(r jms.ReplicaStats) bool {
		return r.Role != jms.RoleLeader && r.Role != jms.RoleFollower
	})
}

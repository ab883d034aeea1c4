// Package testset starts replica sets for the tests of the packages above jms.
package testset

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
)

// Start returns the three members of a set in this process, the leader first. Each has
// the settings of base.
func Start(t *testing.T, base jms.Config) []*jms.Node {
	t.Helper()
	base.Replicas = map[string]string{}
	for _, name := range []string{"a", "b", "c"} {
		base.Replicas[name] = "inproc://" + t.Name() + "/" + name
	}
	var members []*jms.Node
	for name := range base.Replicas {
		base.Replica, base.Dir = name, t.TempDir()
		n, err := jms.Open(base)
		require.NoError(t, err)
		t.Cleanup(func() { _ = n.Close() })
		members = append(members, n)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.NoError(t, members[0].Admin(members[0].ID()).Declare(ctx, base.Resources))

	leader := -1
	require.Eventually(t, func() bool {
		leader = slices.IndexFunc(members, leadsAll)
		return leader >= 0
	}, time.Minute, time.Millisecond)
	members[0], members[leader] = members[leader], members[0]
	return members
}

// leadsAll reports whether n leads, and every member has a copy.
func leadsAll(n *jms.Node) bool {
	set := n.Stats().ReplicaSet
	return set.Leader == set.Replica && !slices.ContainsFunc(set.Replicas, func(r jms.ReplicaStats) bool {
		return r.Role != jms.RoleLeader && r.Role != jms.RoleFollower
	})
}

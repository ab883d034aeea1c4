package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/skeinmq/skein/jms"
)

// leaderTime is how long a frame waits for the figures of the leader that a replica has
// named. It is short, so that frames keep coming while the replicas find out that their
// leader has gone.
const leaderTime = 2 * time.Second

// askReplicaSet fills in the entries of one replica set's replicas. The replica set's
// queues and peers go in only one entry, so that no sum counts them twice.
func askReplicaSet(ctx context.Context, node *jms.Node, replicas []contact, entries []*topNode) {
	reports, best := askReplicas(ctx, node, replicas), 0
	for i, v := range reports {
		if v.err != nil {
			entries[i].Error = advise(v.err).Error()
		} else {
			entries[i].ReplicaSet = &v.ReplicaSetStats
		}
		if v.compare(reports[best]) > 0 {
			best = i
		}
	}
	shown := entries[best]
	shown.showsReplicaSet = true
	if shown.ReplicaSet == nil || shown.ReplicaSet.Leader == "" {
		return
	}
	ctx, cancel := context.WithTimeoutCause(ctx, leaderTime, fmt.Errorf("no answer in %s", leaderTime))
	defer cancel()
	stats, err := remoteAt(node, replicas...).Stats(ctx)
	if err != nil {
		shown.ReplicaSet.NoLeaderReason = cmp.Or(shown.ReplicaSet.NoLeaderReason, "the leader gave no figures: "+advise(explain(ctx, err)).Error())
		return
	}
	// A leader's counters start at zero with its term.
	leader := cmp.Or(stats.ReplicaSet, shown.ReplicaSet)
	shown.take(stats, node.ID(), fmt.Sprint(leader.ID, " ", leader.Term))
}

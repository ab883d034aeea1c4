package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/skeinmq/skein/jms"
)

// leaderTime is how long a frame waits for the figures of a leader that a member has named.
// It is short, so that frames keep coming while the members find that leader gone.
const leaderTime = 2 * time.Second

// askSet fills in the entries of one set's members. The set's queues and peers go in
// only one entry, so that no sum counts them twice.
func askSet(ctx context.Context, node *jms.Node, members []contact, entries []*topNode) {
	views, best := askViews(ctx, node, members), 0
	for i, v := range views {
		if v.err != nil {
			entries[i].Error = advise(v.err).Error()
		} else {
			entries[i].Set = &v.ReplicaSetStats
		}
		if v.compare(views[best]) > 0 {
			best = i
		}
	}
	speaker := entries[best]
	speaker.showsSet = true
	if speaker.Set == nil || speaker.Set.Leader == "" {
		return
	}
	ctx, cancel := context.WithTimeoutCause(ctx, leaderTime, fmt.Errorf("no answer in %s", leaderTime))
	defer cancel()
	stats, err := remoteAt(node, members...).Stats(ctx)
	if err != nil {
		speaker.Set.NoLeaderReason = cmp.Or(speaker.Set.NoLeaderReason, "the leader gave no figures: "+advise(explain(ctx, err)).Error())
		return
	}
	// A leader's counters start at zero with its term.
	leader := cmp.Or(stats.ReplicaSet, speaker.Set)
	speaker.take(stats, node.ID(), fmt.Sprint(leader.ID, " ", leader.Term))
}

package replica

import (
	"time"

	"go.etcd.io/raft/v3"
)

// A replica is stuck once a write to its log or its copy has made no progress for stuckTicks.
const stuckTicks = 200

// health is what a replica knows of its own disk. Raft's heartbeats do not wait for a disk, so
// without this check a leader whose disk hangs would stay the leader.
type health struct {
	// These are the ticks at which the writes under way began or last made progress, or zero.
	appendingSince, applyingSince uint64
	lastSynced                    uint64 // an index

	stuck bool
	// lagging says that the copy is so far behind the log that the replica takes no more
	// entries, which keeps its log bounded.
	lagging bool
}

// canLead reports whether the replica is well enough to lead.
func (inst *instance) canLead() bool { return !inst.stopping && !inst.stuck && !inst.lagging }

// stalledFor returns how long a write to the log or the copy has made no progress.
func (inst *instance) stalledFor() (longest time.Duration) {
	for _, since := range [...]uint64{inst.appendingSince, inst.applyingSince} {
		if since != 0 {
			longest = max(longest, time.Duration(inst.ticks-since)*Tick)
		}
	}
	return longest
}

// checkHealth runs at each tick. A leader that is stuck hands over, if another replica can
// lead.
func (inst *instance) checkHealth() {
	if _, synced := inst.log.Bounds(); synced != inst.lastSynced && inst.appendingSince != 0 { // a large write takes many syncs
		inst.lastSynced, inst.appendingSince = synced, inst.ticks
	}
	wasStuck, applied := inst.stuck, inst.node.BasicStatus().Applied
	inst.stuck = inst.stalledFor() >= stuckTicks*Tick
	inst.lagging = applied < inst.hard.Commit && applied+1 < inst.log.Behind(keptForAbsent)
	if inst.stuck && !wasStuck {
		inst.cfg.Logger.Warn("this replica's disk does not answer")
	}
	if inst.stuck && inst.leads() && inst.successor() != raft.None {
		inst.endTerm(errStuck)
		inst.transfer()
	}
}

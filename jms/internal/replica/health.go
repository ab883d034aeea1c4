package replica

import (
	"time"

	"go.etcd.io/raft/v3"
)

// A member is stuck once a write to its log or its copy has got nowhere for stuckTicks.
const stuckTicks = 200

// health is what a member knows of its own disk. Raft's heartbeats do not wait for a disk,
// so without this a leader whose disk hangs would stay the leader.
type health struct {
	// These are the ticks at which the writes under way began or last got on, or zero.
	appendingSince, applyingSince uint64
	lastSynced                    uint64 // an index

	stuck bool
	// lagging says that the copy is so far behind the log that the member takes no more
	// entries, which keeps its log bounded.
	lagging bool
}

// fit reports whether the member could lead.
func (m *member) fit() bool { return !m.stopping && !m.stuck && !m.lagging }

// stalledFor returns how long a write to the log or the copy has got nowhere.
func (m *member) stalledFor() (longest time.Duration) {
	for _, since := range [...]uint64{m.appendingSince, m.applyingSince} {
		if since != 0 {
			longest = max(longest, time.Duration(m.ticks-since)*Tick)
		}
	}
	return longest
}

// checkHealth runs at each tick. A leader that is stuck hands over, if another is fit.
func (m *member) checkHealth() {
	if _, synced := m.log.Bounds(); synced != m.lastSynced && m.appendingSince != 0 { // a large write takes many syncs
		m.lastSynced, m.appendingSince = synced, m.ticks
	}
	wasStuck, applied := m.stuck, m.node.BasicStatus().Applied
	m.stuck = m.stalledFor() >= stuckTicks*Tick
	m.lagging = applied < m.hard.Commit && applied+1 < m.log.Behind(keptForAbsent)
	if m.stuck && !wasStuck {
		m.cfg.Logger.Warn("this member's disk does not answer")
	}
	if m.stuck && m.leads() && m.successor() != raft.None {
		m.endTerm(errStuck)
		m.transfer()
	}
}

package replica

import (
	"cmp"
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

func (inst *instance) stats() *wire.ReplicaSetStats {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	l := inst.announcer.latest
	stats := &wire.ReplicaSetStats{Home: l.Home, Replica: inst.self.Name, Leader: l.leader, Term: max(inst.hard.Term, l.Term), NoLeaderReason: l.NoLeaderReason, LogBytes: inst.log.Size()}
	seats := inst.known.Seats
	if len(seats) == 0 {
		for name, endpoint := range inst.cfg.Replicas {
			seats = append(seats, seat{Name: name, Endpoint: endpoint})
		}
	}
	var longest uint64
	for _, s := range seats {
		r := inst.describe(s)
		stats.Replicas, longest = append(stats.Replicas, r), max(longest, r.Index)
	}
	for i := range stats.Replicas {
		if r := &stats.Replicas[i]; r.Role != wire.Leader { // the leader's last status may be older than the entries that it has sent
			r.Lag = longest - r.Index
		}
	}
	slices.SortStableFunc(stats.Replicas, func(a, b wire.ReplicaStats) int { return cmp.Compare(a.Name, b.Name) })
	return stats
}

// describe returns the statistics of the replica in one seat.
func (inst *instance) describe(s seat) wire.ReplicaStats {
	r := wire.ReplicaStats{Name: s.Name, Endpoint: inst.endpointOf(s), Role: wire.Unreachable}
	var there status
	p := inst.peers[r.Endpoint]
	if moved := inst.peerFor(s.ID); !inst.present(p) && inst.present(moved) { // it is where this replica's list says
		p, r.Endpoint = moved, moved.endpoint
	}
	switch {
	case s.ID == inst.self.ID || r.Endpoint == inst.ownEndpoint():
		there, r.Endpoint = inst.status(), inst.ownEndpoint()
	case inst.links == nil:
		return r
	default:
		r.Note = inst.whyAbsent(p, s.Name)
		if p != nil {
			there = p.status
		}
	}
	_, succeeded := inst.known.named(s.Name, false)
	if there.ID == s.ID {
		r.Index = there.Index
	}
	switch {
	case r.Note != "":
	case there.HasHome && inst.known.Set != "":
		r.Role, r.Note = wire.Joining, "has a home of its own in its directory"
	case there.ID != s.ID && s.Voter && succeeded:
		r.Note = "has lost its copy, and is being replaced"
	case there.ID != s.ID && s.Voter:
		r.Role, r.Note = wire.Joining, lostItsCopy
	case there.ID != s.ID:
		r.Role = wire.Joining
	case there.Copying:
		r.Role, r.Note = wire.Printable(there.Role), "is receiving a copy"
	case there.Unfit:
		r.Role, r.Note = wire.Printable(there.Role), "is stopping, or its disk is not keeping up"
	default:
		r.Role = wire.Printable(there.Role)
	}
	return r
}

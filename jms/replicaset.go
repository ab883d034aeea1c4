package jms

import "github.com/skeinmq/skein/jms/internal/wire"

// A ReplicaRole is what a member is to its replica set.
type ReplicaRole string

// The roles.
const (
	// RoleLeader runs the home.
	RoleLeader ReplicaRole = wire.Leader
	// RoleFollower has a copy, and votes.
	RoleFollower ReplicaRole = wire.Follower
	// RoleCandidate is a follower that has lost its leader, and asks for votes.
	RoleCandidate ReplicaRole = wire.Candidate
	// RoleLearner is being sent a copy, and does not vote yet.
	RoleLearner ReplicaRole = wire.Learner
	// RoleJoining runs, and has no place in the set yet.
	RoleJoining ReplicaRole = wire.Joining
	// RoleUnreachable does not answer the member that reports.
	RoleUnreachable ReplicaRole = wire.Unreachable
)

// ReplicaSetStats is one member's view of its replica set.
type ReplicaSetStats struct {
	// ID is the id by which nodes know the set. It is empty until the set has formed.
	ID string `json:"id,omitempty"`
	// Replica is the name of the member whose view this is, and Leader is that of the
	// leader, if there is one.
	Replica string `json:"replica"`
	Leader  string `json:"leader,omitempty"`
	// Term grows with each election.
	Term uint64 `json:"term"`
	// NoLeaderReason is why the member knows of no leader.
	NoLeaderReason string `json:"no_leader_reason,omitempty"`
	// Replicas is in order of name. A member that is being replaced has two entries.
	Replicas []ReplicaStats `json:"replicas"`

	// LogBytes is the size of the member's log.
	LogBytes int64 `json:"log_bytes"`
	// LeaderChanges counts the leaders that the member has had, Snapshots the whole copies
	// that it has received, and Repairs the times that it found its own copy damaged.
	// They start at zero with the node.
	LeaderChanges uint64 `json:"leader_changes"`
	Snapshots     uint64 `json:"snapshots"`
	Repairs       uint64 `json:"repairs"`
}

// ReplicaStats describes one member of a set. What it says of another member than the
// one that reports may be a quarter of a second old.
type ReplicaStats struct {
	Name     string      `json:"name"`
	Endpoint string      `json:"endpoint"`
	Role     ReplicaRole `json:"role"`
	// Index is the number of the last entry in the member's log. An entry is one write
	// of the home, which may have many messages. Lag is how many entries the member is
	// behind the longest log. For a member that is unreachable, both go by its last word.
	Index uint64 `json:"index"`
	Lag   uint64 `json:"lag"`
	// Note says more, such as why the member is unreachable.
	Note string `json:"note,omitempty"`
}

func replicaSetStatsFromWire(w *wire.SetStats) ReplicaSetStats {
	s := ReplicaSetStats{
		ID: w.Home, Replica: w.Member, Leader: w.Leader, Term: w.Term, NoLeaderReason: w.Trouble, Replicas: []ReplicaStats{},
		LogBytes: w.LogBytes, LeaderChanges: w.Leaders, Snapshots: w.Snapshots, Repairs: w.Repairs,
	}
	for _, r := range w.Replicas {
		s.Replicas = append(s.Replicas, ReplicaStats{Name: r.Name, Endpoint: r.Endpoint, Role: ReplicaRole(r.Role), Index: r.Index, Lag: r.Lag, Note: r.Note})
	}
	return s
}

package jms

import "github.com/skeinmq/skein/jms/internal/wire"

// A ReplicaRole is the part that a replica plays in its replica set.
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
	// RoleJoining runs, and has no place in the replica set yet.
	RoleJoining ReplicaRole = wire.Joining
	// RoleUnreachable does not answer the replica that reports.
	RoleUnreachable ReplicaRole = wire.Unreachable
)

// ReplicaSetStats describes a replica set as one of its replicas sees it.
type ReplicaSetStats struct {
	// ID is the id by which nodes know the replica set. It is empty until the replica set has
	// formed.
	ID string `json:"id,omitempty"`
	// Replica is the name of the replica that reports. Leader is the name of the leader, if there
	// is one.
	Replica string `json:"replica"`
	Leader  string `json:"leader,omitempty"`
	// Term grows with each election.
	Term uint64 `json:"term"`
	// NoLeaderReason is why the replica knows of no leader.
	NoLeaderReason string `json:"no_leader_reason,omitempty"`
	// Replicas is in order of name. A replica that is being replaced has two entries.
	Replicas []ReplicaStats `json:"replicas"`

	// LogBytes is the size of the replica's log.
	LogBytes int64 `json:"log_bytes"`
	// LeaderChanges counts the leaders that the replica has had. Snapshots counts the whole copies
	// that it has received, and Repairs the times that it found its own copy damaged. All three
	// start at zero when the node starts.
	LeaderChanges uint64 `json:"leader_changes"`
	Snapshots     uint64 `json:"snapshots"`
	Repairs       uint64 `json:"repairs"`
}

// ReplicaStats describes one replica. Unless that is the replica that reports, the description may
// be a quarter of a second old.
type ReplicaStats struct {
	Name     string      `json:"name"`
	Endpoint string      `json:"endpoint"`
	Role     ReplicaRole `json:"role"`
	// Index is the number of the last entry in the replica's log. An entry is one write of the
	// home, which may have many messages. Lag is how many entries the replica is behind the longest
	// log. For an unreachable replica, both come from its last report.
	Index uint64 `json:"index"`
	Lag   uint64 `json:"lag"`
	// Note says more, such as why the replica is unreachable.
	Note string `json:"note,omitempty"`
}

func replicaSetStatsFromWire(w *wire.ReplicaSetStats) ReplicaSetStats {
	s := ReplicaSetStats{
		ID: w.Home, Replica: w.Replica, Leader: w.Leader, Term: w.Term, NoLeaderReason: w.NoLeaderReason, Replicas: []ReplicaStats{},
		LogBytes: w.LogBytes, LeaderChanges: w.LeaderChanges, Snapshots: w.Snapshots, Repairs: w.Repairs,
	}
	for _, r := range w.Replicas {
		s.Replicas = append(s.Replicas, ReplicaStats{Name: r.Name, Endpoint: r.Endpoint, Role: ReplicaRole(r.Role), Index: r.Index, Lag: r.Lag, Note: r.Note})
	}
	return s
}

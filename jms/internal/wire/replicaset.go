package wire

// A Part is a service that answers at a replica's endpoint, beside the replica's own node.
type Part string

// The parts.
const (
	// HomePart is the home of the replica set. Only the leader has it.
	HomePart Part = "home"
	// ReplicaPart is the service through which the replicas replicate.
	ReplicaPart Part = "replica"
)

// A ReplicaSetOp has the fields of the operations that concern a replica set.
type ReplicaSetOp struct {
	Leadership *Leadership `msgpack:"leadership,omitempty"`
	// Name and Endpoint identify a replica to add, replace or remove.
	Name     string `msgpack:"name,omitempty"`
	Endpoint string `msgpack:"endpoint,omitempty"`
}

// Leadership is a replica's report of where the home of its replica set runs.
type Leadership struct {
	// Replica is the name of the replica that reports. It is set only on the wire.
	Replica string `msgpack:"member,omitempty"`
	// Home is the id of the replica set, once the replica knows the id.
	Home string `msgpack:"home,omitempty"`
	// Term is zero if there is no leader. NoLeaderReason then says why.
	Term           uint64 `msgpack:"term,omitempty"`
	NoLeaderReason string `msgpack:"trouble,omitempty"`
	// Here says that the reporting replica is the leader. Otherwise the leader is at Endpoint.
	Here     bool   `msgpack:"here,omitempty"`
	Endpoint string `msgpack:"endpoint,omitempty"`
}

// Err returns why a node that has received l has no link to the replica set's home.
func (l Leadership) Err() error {
	switch {
	case l.Term == 0:
		return NoLeader.Errorf("the replica set has no leader: %s", l.NoLeaderReason)
	case l.Here:
		return NoLeader.Errorf("the replica set's leader does not answer")
	}
	return NoLeader.Errorf("the replica set's leader is at %s, and is not linked: name every replica as a peer", l.Endpoint)
}

// ReplicaSetStats describes a replica set as one of its replicas sees it. jms.ReplicaSetStats
// explains the fields.
type ReplicaSetStats struct {
	Home           string         `msgpack:"home,omitempty"`
	Replica        string         `msgpack:"member"`
	Leader         string         `msgpack:"leader,omitempty"`
	Term           uint64         `msgpack:"term,omitempty"`
	NoLeaderReason string         `msgpack:"trouble,omitempty"`
	Replicas       []ReplicaStats `msgpack:"replicas,omitempty"`
	LogBytes       int64          `msgpack:"log_bytes,omitempty"`
	LeaderChanges  uint64         `msgpack:"leaders,omitempty"`
	Snapshots      uint64         `msgpack:"snapshots,omitempty"`
	Repairs        uint64         `msgpack:"repairs,omitempty"`
}

// ReplicaStats describes one replica.
type ReplicaStats struct {
	Name     string `msgpack:"name"`
	Endpoint string `msgpack:"endpoint"`
	Role     string `msgpack:"role"`
	Index    uint64 `msgpack:"index,omitempty"`
	Lag      uint64 `msgpack:"lag,omitempty"`
	Note     string `msgpack:"note,omitempty"`
}

// The roles of a replica.
const (
	Leader      = "leader"
	Follower    = "follower"
	Candidate   = "candidate"
	Learner     = "learner"
	Joining     = "joining"
	Unreachable = "unreachable"
)

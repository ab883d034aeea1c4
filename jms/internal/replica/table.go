package replica

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

// A table lists the replicas of a replica set. Each change of Raft's configuration carries the
// new table. A table is immutable: a change makes a new one.
type table struct {
	// Set is chosen at random at each founding. Home is the id by which nodes know the replica
	// set, and stays the same after a recovery.
	Set  string `msgpack:"set"`
	Home string `msgpack:"home"`
	// Index is the index of the log entry that made the table.
	Index uint64 `msgpack:"index"`
	Seats []seat `msgpack:"seats"`
}

// A seat is one row of a table: a place for one replica, which may be vacant. A name has at
// most two seats: one for a voter, and one for a learner that is to take over from the voter.
type seat struct {
	Name     string `msgpack:"name"`
	Endpoint string `msgpack:"endpoint"`
	// Assigned says that an administrator gave the endpoint. It then overrides the endpoint in
	// each replica's own list.
	Assigned bool `msgpack:"assigned,omitempty"`
	// ID is the Raft id of the seat's replica. It is zero until a replica has taken the seat.
	ID    uint64 `msgpack:"id,omitempty"`
	Voter bool   `msgpack:"voter,omitempty"`
}

func (t *table) find(match func(seat) bool) (_ seat, found bool) {
	if i := slices.IndexFunc(t.Seats, match); i >= 0 {
		return t.Seats[i], true
	}
	return seat{}, false
}

func (t *table) seatOf(id uint64) (seat, bool) {
	return t.find(func(s seat) bool { return s.ID == id })
}

func (t *table) named(name string, voter bool) (seat, bool) {
	return t.find(func(s seat) bool { return s.Name == name && s.Voter == voter })
}

func (t *table) voters() []seat {
	return slices.DeleteFunc(slices.Clone(t.Seats), func(s seat) bool { return !s.Voter })
}

func (t *table) names() (names []string) {
	for _, s := range t.Seats {
		names = append(names, s.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// reseat returns a copy of t in which a name has the given seats, in place of its old ones. A
// zero seat is left out.
func (t *table) reseat(name string, seats ...seat) *table {
	next := *t
	next.Seats = slices.DeleteFunc(slices.Clone(t.Seats), func(s seat) bool { return s.Name == name })
	next.Seats = slices.DeleteFunc(append(next.Seats, seats...), func(s seat) bool { return s.Name == "" })
	return &next
}

// changeTo returns the change of Raft's configuration that leads from t to next. If the change
// has several steps, Raft makes it through a joint configuration.
func (t *table) changeTo(next *table, leader uint64) *pb.ConfChangeV2 {
	change := &pb.ConfChangeV2{Context: encode(next)}
	step := func(kind pb.ConfChangeType, id uint64) {
		change.Changes = append(change.Changes, &pb.ConfChangeSingle{Type: kind.Enum(), NodeId: new(id)})
	}
	for _, s := range next.Seats {
		switch old, seated := t.seatOf(s.ID); {
		case s.ID == 0:
		case s.Voter && !old.Voter:
			step(pb.ConfChangeAddNode, s.ID)
		case !seated:
			step(pb.ConfChangeAddLearnerNode, s.ID)
		}
	}
	for _, s := range t.Seats {
		if _, stays := next.seatOf(s.ID); s.ID != 0 && !stays {
			step(pb.ConfChangeRemoveNode, s.ID)
		}
	}
	if len(change.Changes) == 0 { // to Raft, an empty change means leaving a joint configuration
		step(pb.ConfChangeUpdateNode, leader)
	}
	return change
}

func majority(voters int) int { return voters/2 + 1 }

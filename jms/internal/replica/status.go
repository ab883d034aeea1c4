package replica

import (
	"errors"
	"maps"
	"math"
	"slices"

	"go.etcd.io/raft/v3"

	"github.com/skeinmq/skein/internal/replicaset"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A status is what a replica tells the other replicas about itself. It is sent at each change,
// and every statusTicks.
type status struct {
	Name string `msgpack:"name"`
	ID   uint64 `msgpack:"id"`
	// Table is the table in the sender's copy. It is empty while the sender is blank.
	Table table `msgpack:"table"`
	// These fields are for the founding. Listed has the names in the sender's configuration.
	Listed  []string `msgpack:"listed"`
	HasHome bool     `msgpack:"has_home,omitempty"`
	Lost    bool     `msgpack:"lost,omitempty"`

	Role  string `msgpack:"role"`
	Term  uint64 `msgpack:"term"`
	Index uint64 `msgpack:"index"`
	// Room is the sender's room for new messages.
	Room int64 `msgpack:"room"`
	// Serving says that the home is open at the sender.
	Serving bool `msgpack:"serving,omitempty"`
	Copying bool `msgpack:"copying,omitempty"`
	// Unfit says that the sender should not be made the leader.
	Unfit bool `msgpack:"unfit,omitempty"`
	// Pass is the pass by which the sender knows the receiver.
	Pass string `msgpack:"pass"`
}

func (inst *instance) status() status {
	s := status{
		Name: inst.self.Name, ID: inst.self.ID, Listed: slices.Sorted(maps.Keys(inst.cfg.Replicas)), HasHome: inst.hasHome, Lost: inst.lost,
		Role: inst.role(), Term: inst.hard.Term, Index: inst.lastIndex, Room: math.MaxInt64,
		Serving: inst.serving, Copying: inst.incoming != nil, Unfit: !inst.canLead(),
	}
	if inst.copy != nil {
		s.Table, s.Room = inst.copy.table, inst.copy.Room().New
	}
	return s
}

func (inst *instance) role() string {
	switch s, seated := inst.known.seatOf(inst.self.ID); {
	case inst.leads():
		return wire.Leader
	case !seated:
		return wire.Joining
	case !s.Voter || !inst.hasVote():
		return wire.Learner
	case inst.soft.RaftState == raft.StateFollower:
		return wire.Follower
	}
	return wire.Candidate
}

// hasVote reports whether this replica counts towards every majority. A replica that is taking
// another's place does not count yet: until the joint configuration has ended, the replica set
// also needs a majority of its old voters, and cannot afford to lose a second of them.
func (inst *instance) hasVote() bool {
	if inst.copy == nil {
		return false
	}
	old := inst.copy.config.GetVotersOutgoing()
	return slices.Contains(inst.copy.config.GetVoters(), inst.self.ID) && (len(old) == 0 || slices.Contains(old, inst.self.ID))
}

// publishStatus sends this replica's status to the other replicas, and then reassesses.
func (inst *instance) publishStatus() {
	for c := range inst.callers {
		if c.peer != nil {
			inst.sendStatus(c)
		}
	}
	inst.reassess()
}

func (inst *instance) sendStatus(c *caller) {
	if c.link.Congested() { // the caller is not reading
		return
	}
	s := inst.status()
	s.Pass = c.peer.pass
	c.link.Send(wire.Op{Kind: wire.Status, Payloads: [][]byte{encode(&s)}})
}

func (inst *instance) receiveStatus(p *peer, op *wire.Op) error {
	if len(op.Payloads) != 1 {
		return errors.New("a status has one payload")
	}
	s, err := decode[status](op.Payloads[0])
	if err != nil {
		return err
	}
	if !wire.ValidID(s.Name) || s.ID == raft.None || len(s.Table.Seats) > 2*replicaset.MaxSize {
		return errors.New("a status is malformed")
	}
	p.status, p.statusAt = s, inst.ticks
	inst.adoptTable(&s.Table)
	inst.reassess()
	return nil
}

package replica

import (
	"context"
	"fmt"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/skeinmq/skein/internal/replicaset"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// readyForChange reports whether this replica leads, and neither a change of replicas nor a
// write of several entries is under way.
func (inst *instance) readyForChange() bool {
	return inst.term != nil && inst.copy.position.Index >= inst.lastChange && !inst.joint() && !inst.midWrite
}

// joint reports whether Raft is in a joint configuration, in which the replica set needs
// majorities of both its old voters and its new voters.
func (inst *instance) joint() bool { return len(inst.copy.config.GetVotersOutgoing()) > 0 }

func (inst *instance) propose(next *table) {
	change := inst.copy.table.changeTo(next, inst.self.ID)
	inst.drive(func() { _ = inst.node.ProposeConfChange(change) }) // if Raft discards the proposal, the table stays as it is
}

// reconcile runs on the leader at each tick, and fills the seats. A blank replica that answers
// at a seat's endpoint becomes a learner. Once the learner has caught up it becomes a voter,
// and replaces any voter with the same name.
func (inst *instance) reconcile() {
	if inst.term == nil || inst.copy.position.Index < inst.lastChange {
		return
	}
	if inst.joint() && inst.ticks%statusTicks == 0 { // Raft ends a joint configuration itself, unless it was handing over just then
		inst.drive(func() { _ = inst.node.ProposeConfChange(new(pb.ConfChangeV2)) }) // a later tick tries again
	}
	t := &inst.copy.table
	for _, s := range t.Seats {
		if _, succeeded := t.named(s.Name, false); inst.readyForChange() && (!s.Voter || !succeeded) {
			inst.fillSeat(s)
		}
	}
}

// fillSeat takes the next step, if there is one, towards having a voter in s, which is the
// latest seat of its name.
func (inst *instance) fillSeat(s seat) {
	t, p := &inst.copy.table, inst.peers[inst.endpointOf(s)]
	if s.ID == inst.self.ID || inst.whyAbsent(p, s.Name) != "" || p.status.HasHome {
		return
	}
	voter, _ := t.named(s.Name, true)
	switch id := p.status.ID; {
	case id == s.ID:
		if !s.Voter && inst.caughtUp(id) {
			inst.promote(s, voter)
		}
	case id == voter.ID: // the voter has moved, with its directory
		s.ID, s.Voter = id, true
		inst.propose(t.reseat(s.Name, s))
	case p.status.Table.Set == "":
		s.ID, s.Voter = id, false
		inst.propose(t.reseat(s.Name, voter, s))
	case inst.ticks%statusTicks == 0: // it has a copy from before it lost its seat
		p.link.Send(wire.Op{Kind: wire.Retire, Stream: t.Set, ID: id, Seq: t.Index})
	}
}

// promote makes a learner a voter, in place of its predecessor, which may be the zero seat. A
// leader does not replace itself: it hands over first.
func (inst *instance) promote(learner, predecessor seat) {
	if predecessor.ID == inst.self.ID {
		inst.yield() // the next leader does it
		return
	}
	learner.Voter = true
	inst.propose(inst.copy.table.reseat(learner.Name, learner))
}

func (inst *instance) caughtUp(learner uint64) (ok bool) {
	inst.node.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		ok = ok || id == learner && p.State == tracker.StateReplicate && p.Match >= max(inst.recentCommit, inst.copy.table.Index)
	})
	return ok
}

// Change adds, replaces or removes a replica, as kind says, and returns once the change is
// committed. The name, and the endpoint if there is one, come from CleanReplica. If the error
// is a [wire.NoLeader], the caller should ask the next leader.
func (t *Term) Change(ctx context.Context, kind wire.Kind, name, endpoint string) error {
	inst := t.instance
	inst.mu.Lock()
	defer inst.mu.Unlock()
	inst.awaitContext(ctx, func() bool { return !inst.midWrite || t.ctx.Err() != nil })
	inst.await(handOverLimit, func() bool { return inst.readyForChange() || t.ctx.Err() != nil }) // the last step of an earlier change takes a moment
	if err := context.Cause(t.ctx); err != nil {
		return errDeposed
	}
	if !inst.readyForChange() {
		return wire.InUse.Errorf("another change of replicas, or a large write, is under way: try again")
	}
	next, err := inst.tableAfter(kind, seat{Name: name, Endpoint: endpoint, Assigned: true})
	if next == nil {
		return err
	}
	if kind == wire.RemoveReplica && name == inst.self.Name {
		inst.yield()
		return errHandedOver
	}
	inst.propose(next)
	proposed := inst.lastIndex
	inst.awaitContext(ctx, func() bool { return inst.copy.position.Index >= proposed || t.ctx.Err() != nil })
	if t.ctx.Err() != nil || inst.copy.table.Index < proposed {
		return errDeposed
	}
	return nil
}

// tableAfter returns the table that an administrator's request leads to. It returns nil if the
// request changes nothing.
func (inst *instance) tableAfter(kind wire.Kind, s seat) (*table, error) {
	t := &inst.copy.table
	voter, hasVoter := t.named(s.Name, true)
	latest, hasLearner := t.named(s.Name, false)
	if !hasLearner {
		latest = voter
	}
	other, taken := t.find(func(o seat) bool { return o.Name != s.Name && inst.endpointOf(o) == s.Endpoint })
	switch exists := hasVoter || hasLearner; {
	case !exists && kind != wire.AddReplica:
		return nil, wire.NotFound.Errorf("the replica set has no replica named %s", s.Name)
	case kind == wire.RemoveReplica:
		return inst.without(s.Name)
	case kind == wire.ReplaceReplica && inst.endpointOf(latest) == s.Endpoint && latest.Endpoint != s.Endpoint:
		return inst.assign(voter, latest, s), nil
	case exists && inst.endpointOf(latest) == s.Endpoint:
		return nil, nil
	case exists && kind == wire.AddReplica:
		return nil, wire.InUse.Errorf("replica %s is at %s: to move it, replace it", s.Name, inst.endpointOf(latest))
	case taken:
		return nil, wire.InUse.Errorf("replica %s has the endpoint %s", other.Name, s.Endpoint)
	case !exists && len(t.names()) >= replicaset.MaxSize:
		return nil, wire.Invalid.Errorf("a replica set has at most %d replicas", replicaset.MaxSize)
	case hasVoter && inst.endpointOf(voter) == s.Endpoint: // this cancels a replacement
		return t.reseat(s.Name, voter), nil
	}
	return t.reseat(s.Name, voter, s), nil
}

// assign returns a table that stores the endpoint of s. So far only this replica's own list
// gives that endpoint to the name's latest seat, and the other replicas may have older lists.
func (inst *instance) assign(voter, latest, s seat) *table {
	t := &inst.copy.table
	if latest.Voter && inst.whyVacant(voter) == "" { // it has moved already
		s.ID, s.Voter = voter.ID, true
		return t.reseat(s.Name, s)
	}
	if !latest.Voter {
		s.ID = latest.ID
	}
	return t.reseat(s.Name, voter, s)
}

// without returns the table without a name's seats, unless that would leave too few voters, or
// no reachable majority.
func (inst *instance) without(name string) (*table, error) {
	next := inst.copy.table.reseat(name)
	voters := next.voters()
	switch present := len(voters) - len(inst.absentees(voters)); {
	case len(voters) < replicaset.MinSize:
		return nil, wire.Invalid.Errorf("the replica set would have only %d replicas that vote: add another first, or replace %s", len(voters), name)
	case present < majority(len(voters)):
		return nil, wire.Invalid.Errorf("only %d of the other %d replicas are reachable, which is no majority", present, len(voters))
	}
	return next, nil
}

func (inst *instance) logChanges(before, after *table) {
	if before.Index == after.Index {
		return
	}
	var seats []string
	for _, s := range after.Seats {
		role := wire.Learner
		if s.Voter {
			role = "voter"
		}
		seats = append(seats, fmt.Sprintf("%s (%s)", s.Name, role))
	}
	inst.cfg.Logger.Info("the list of replicas has changed", "replicas", seats)
}

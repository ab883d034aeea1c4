package replica

import (
	"context"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// handOverLimit bounds each of the two steps of a leader's stop: closing the home, and
// waiting for the next leader.
const handOverLimit = 1500 * time.Millisecond

// Why a Term ends.
var (
	errDeposed    error = wire.NoLeader.Errorf("this replica no longer leads its replica set")
	errHandedOver error = wire.NoLeader.Errorf("this replica has handed over")
	errStuck      error = wire.NoLeader.Errorf("this replica's disk does not answer")
)

// leaderState is the part of an instance that concerns leading.
type leaderState struct {
	term *Term // or nil
	// serving says that the home is open on term. Calling yield closes the home in good order,
	// and then passes the leadership on.
	serving bool
	yield   context.CancelFunc
	terms   chan termStart
	// homeOpen is set until the last Term's home has been closed.
	homeOpen bool
	stopping bool

	// midWrite says that the last entry may be in the middle of a write.
	midWrite bool

	lastCheck    uint64
	recentCommit uint64 // as of the last status
	// acknowledging is set while Raft is being told of a follower's successful append.
	acknowledging bool
}

// A termStart passes a new Term to leadLoop. The home runs until yielded ends.
type termStart struct {
	term    *Term
	yielded context.Context
}

func (inst *instance) leads() bool { return inst.soft.RaftState == raft.StateLeader }

// leaderChanged acts on a change of the term, the leader, or this replica's role.
func (inst *instance) leaderChanged(before uint64) {
	if inst.term != nil && (!inst.leads() || inst.term.Number != inst.hard.Term) {
		inst.endTerm(errDeposed)
	}
	if !inst.leads() {
		inst.endTransfers()
	}
	if inst.soft.Lead != raft.None && inst.soft.Lead != before {
		inst.replica.leaderChanges.Add(1)
	}
	inst.publishStatus()
}

// considerLeading begins a Term once the replica is the leader, and its copy has every entry.
func (inst *instance) considerLeading() {
	if inst.homeOpen || !inst.leads() || inst.stopping || inst.ctx.Err() != nil || inst.node.BasicStatus().LeadTransferee != raft.None {
		return
	}
	if inst.midWrite { // an empty entry discards what the last Term left unfinished
		inst.drive(func() { inst.midWrite = inst.node.Propose(nil) != nil })
	}
	if !inst.leads() || inst.copy.position.Index != inst.lastIndex {
		return
	}
	t := &Term{Number: inst.hard.Term, Epoch: inst.copy.table.Set, instance: inst, copy: inst.copy, committed: inst.hard.Commit}
	t.ctx, t.end = context.WithCancelCause(inst.ctx)
	yielded, yield := context.WithCancel(t.ctx)
	inst.term, inst.yield, inst.homeOpen = t, yield, true
	inst.terms <- termStart{t, yielded}
}

func (inst *instance) endTerm(cause error) {
	if inst.term != nil {
		inst.term.end(cause)
		inst.term, inst.serving = nil, false
		inst.publishStatus()
	}
}

// leadLoop runs the home for each Term.
func (inst *instance) leadLoop() {
	for {
		select {
		case <-inst.ctx.Done():
			return
		case r := <-inst.terms:
			inst.serve(r)
		}
		inst.mu.Lock()
		if inst.term != nil { // it has yielded, and still leads
			inst.endTerm(errHandedOver)
			inst.transfer()
		}
		inst.homeOpen = false
		inst.progress.Broadcast()
		inst.considerLeading()
		inst.mu.Unlock()
	}
}

func (inst *instance) serve(r termStart) {
	home, err := inst.cfg.Lead(r.term)
	if err != nil {
		r.term.Fail(err)
		return
	}
	inst.setServing(r.term, true)
	<-r.yielded.Done()
	inst.setServing(r.term, false)
	_ = home.Close() // a failure has gone to Term.Fail
}

func (inst *instance) setServing(t *Term, serving bool) {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	inst.serving = serving && inst.term == t
	inst.publishStatus()
}

// transfer asks Raft to have another replica elected, unless a transfer is under way.
func (inst *instance) transfer() {
	if next := inst.successor(); next != raft.None && inst.node.BasicStatus().LeadTransferee == raft.None {
		inst.drive(func() { inst.node.TransferLeader(next) })
	}
}

// successor returns the voter that has most of the log, among those that could lead.
func (inst *instance) successor() (best uint64) {
	var most uint64
	inst.node.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		s, _ := inst.copy.table.seatOf(id)
		p := inst.peerFor(id)
		if s.Voter && inst.present(p) && !p.status.Unfit && progress.State != tracker.StateSnapshot && progress.Match > most {
			best, most = id, progress.Match
		}
	})
	return best
}

// prepareToStop readies the replica to stop. A leader closes the home, and hands over.
func (inst *instance) prepareToStop() {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	inst.stopping = true
	inst.publishStatus()
	if !inst.leads() {
		return
	}
	hasSuccessor := inst.successor() != raft.None
	if inst.term != nil {
		inst.yield()
	}
	inst.await(handOverLimit, func() bool { return !inst.homeOpen })
	inst.endTerm(errHandedOver)
	if inst.leads() {
		inst.transfer()
	}
	// Stay until there is a new leader. The election may need this replica's vote, and the
	// nodes that know only this replica must be told where to go.
	inst.await(handOverLimit, func() bool {
		return !hasSuccessor || inst.announcer.announced.Term != 0 && !inst.announcer.announced.Here
	})
}

// leaderLost is called on a follower when its connection to the leader breaks. The followers
// then stand for election one after another, without waiting for Raft's timeout. Replicas that
// still reach the leader refuse their votes.
func (inst *instance) leaderLost() {
	const ticksApart = 3
	voters := slices.DeleteFunc(inst.known.voters(), func(s seat) bool { return s.ID == inst.soft.Lead })
	if place := slices.IndexFunc(voters, func(s seat) bool { return s.ID == inst.self.ID }); place >= 0 {
		inst.campaignAt = inst.ticks + 1 + uint64(place*ticksApart)
	}
	inst.drive(func() { _ = inst.node.ForgetLeader() }) // it cannot fail
}

package replica

import (
	"errors"
	"fmt"
	"log/slog"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/skeinmq/skein/jms/internal/raftlog"
	"github.com/skeinmq/skein/jms/internal/store"
)

const (
	// maxInflight bounds the bytes that a follower has been sent and has not synced.
	// maxApplying bounds the bytes that wait for the applier.
	maxInflight      = 8 << 20
	maxInflightCount = 1024
	maxApplying      = 8 << 20
)

func (inst *instance) openRaft() (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("raft refuses the replica's files: %v", p)
		}
	}()
	var applied uint64
	if inst.copy != nil {
		applied = inst.copy.position.Index
	}
	inst.hard = inst.log.State()
	inst.hard.Commit = max(inst.hard.Commit, applied)
	_, inst.lastIndex = inst.log.Bounds()
	inst.node, err = raft.NewRawNode(&raft.Config{
		ID: inst.self.ID, Storage: raftStorage{inst.log, inst}, Applied: applied, AsyncStorageWrites: true,
		ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks,
		MaxSizePerMsg: chunkSize, MaxInflightBytes: maxInflight, MaxInflightMsgs: maxInflightCount, MaxCommittedSizePerReady: maxApplying,
		CheckQuorum: true, PreVote: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
		Logger: raftLogger{inst.cfg.Logger},
	})
	return err
}

// drive runs call, which uses Raft, and then handles every Ready that results. Raft panics
// when it finds its rules broken; drive turns that into a failure of the instance.
func (inst *instance) drive(call func()) {
	if inst.ctx.Err() != nil {
		return
	}
	defer func() {
		if p := recover(); p != nil {
			inst.fail(fmt.Errorf("raft cannot go on: %v", p))
		}
	}()
	call()
	for inst.ctx.Err() == nil && inst.node.HasReady() {
		inst.handle(inst.node.Ready())
	}
}

// step gives Raft a message from a peer, or from the replica's own disk.
func (inst *instance) step(msg *pb.Message) {
	if msg.GetType() == pb.MsgHeartbeat && msg.GetTerm() >= inst.hard.Term && msg.GetCommit() > inst.lastIndex {
		inst.fail(damageError{fmt.Errorf("%w: the log ends at entry %d, and had entry %d", store.ErrDamaged, inst.lastIndex, msg.GetCommit())})
		return
	}
	inst.acknowledging = msg.GetType() == pb.MsgAppResp && !msg.GetReject()
	inst.drive(func() { _ = inst.node.Step(msg) }) // it refuses only what is stale
	inst.acknowledging = false
}

func (inst *instance) handle(ready raft.Ready) {
	soft, hard := inst.soft, inst.hard
	if ready.SoftState != nil {
		inst.soft = *ready.SoftState
	}
	if h := ready.HardState; !raft.IsEmptyHardState(h) {
		inst.hard = raftlog.State{Term: h.GetTerm(), Vote: h.GetVote(), Commit: h.GetCommit()}
	}
	if !raft.IsEmptySnap(ready.Snapshot) {
		inst.restored = ready.Snapshot.GetMetadata().GetIndex()
		inst.lastIndex, inst.lastChange = inst.restored, min(inst.lastChange, inst.restored)
	}
	for _, e := range ready.Entries {
		inst.lastIndex = e.GetIndex()
		inst.lastChange = min(inst.lastChange, inst.lastIndex-1) // e may replace the last change
		if e.GetType() != pb.EntryNormal {
			inst.lastChange = e.GetIndex()
		}
	}
	if inst.soft != soft || inst.hard.Term != hard.Term {
		inst.leaderChanged(soft.Lead)
	}
	if inst.term != nil {
		inst.term.recordProgress(ready.ReadStates)
	}

	// A commit is not announced by a message of its own, unless it is of a change of replicas,
	// which the followers must know at once.
	skipsCommits := inst.acknowledging && inst.lastChange <= hard.Commit && inst.lastChange < inst.lastIndex
	for _, msg := range ready.Messages {
		switch {
		case msg.GetTo() == raft.LocalAppendThread:
			inst.queueAppend(msg, ready.MustSync)
		case msg.GetTo() == raft.LocalApplyThread:
			inst.applies.push(msg)
		case msg.GetType() == pb.MsgSnap:
			inst.sendSnapshot(msg)
		case skipsCommits && msg.GetType() == pb.MsgApp && len(msg.GetEntries()) == 0:
			// This empty append would only announce a commit, and would double the traffic.
			// The next append or heartbeat announces the commit too.
		default:
			inst.send(msg)
		}
	}
}

// deliverResponses delivers the messages that Raft held back until a write to the disk was
// done.
func (inst *instance) deliverResponses(responses []*pb.Message) {
	for _, msg := range responses {
		if msg.GetTo() == inst.self.ID {
			inst.step(msg)
		} else if inst.ctx.Err() == nil {
			inst.send(msg)
		}
	}
}

// raftStorage is the storage that Raft reads. Raft does so with the instance's lock held.
type raftStorage struct {
	*raftlog.Log
	instance *instance
}

func (s raftStorage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	inst, config := s.instance, new(pb.ConfState)
	if inst.copy != nil {
		config = inst.copy.snapshot().GetMetadata().GetConfState()
	}
	return &pb.HardState{Term: new(inst.hard.Term), Vote: new(inst.hard.Vote), Commit: new(inst.hard.Commit)}, pb.EnsureConfState(config), nil
}

func (s raftStorage) Entries(lo, hi, maxSize uint64) ([]*pb.Entry, error) {
	entries, err := s.Log.Entries(lo, hi, maxSize)
	if err != nil && !errors.Is(err, raft.ErrCompacted) && !errors.Is(err, raft.ErrUnavailable) {
		s.instance.fail(asDamage(err))
		return nil, raft.ErrCompacted // the one error that Raft expects
	}
	return entries, err
}

func (s raftStorage) Snapshot() (*pb.Snapshot, error) { return s.instance.copy.snapshot(), nil }

// A raftLogger logs everything that Raft says at the debug level. The instance itself logs the
// events that matter.
type raftLogger struct{ log *slog.Logger }

func (l raftLogger) Debug(...any)                {}
func (l raftLogger) Debugf(string, ...any)       {}
func (l raftLogger) Info(v ...any)               { l.log.Debug("raft", "event", fmt.Sprint(v...)) }
func (l raftLogger) Infof(f string, v ...any)    { l.Info(fmt.Sprintf(f, v...)) }
func (l raftLogger) Warning(v ...any)            { l.Info(v...) }
func (l raftLogger) Warningf(f string, v ...any) { l.Infof(f, v...) }
func (l raftLogger) Error(v ...any)              { l.Info(v...) }
func (l raftLogger) Errorf(f string, v ...any)   { l.Infof(f, v...) }
func (l raftLogger) Fatal(v ...any)              { l.Panic(v...) }
func (l raftLogger) Fatalf(f string, v ...any)   { l.Panicf(f, v...) }
func (l raftLogger) Panic(v ...any)              { panic(fmt.Sprint(v...)) }
func (l raftLogger) Panicf(f string, v ...any)   { panic(fmt.Sprintf(f, v...)) }

package replica

import (
	"context"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/skeinmq/skein/jms/internal/raftlog"
)

// The intervals of a replica, in ticks. An election starts after one to two times
// electionTicks.
const (
	heartbeatTicks = 4
	electionTicks  = 20
	statusTicks    = 10
	// A peer counts as away once its status is silentTicks old.
	silentTicks = 60
)

// An instance is one run of a Replica, from an opening of its files until they are closed.
type instance struct {
	replica *Replica
	cfg     *Config

	ctx     context.Context // ends when the instance does
	fail    context.CancelCauseFunc
	running sync.WaitGroup
	// room is the room for new messages that a majority of the replicas have, at least.
	room atomic.Int64

	// mu guards the fields that follow. The log has a lock of its own, which may be taken
	// under mu.
	mu sync.Mutex
	// progress wakes the goroutines that wait for a commit, for a write to be applied, or for
	// a change of leader.
	progress sync.Cond
	files
	mesh
	ticks uint64

	node *raft.RawNode
	// These fields are as of Raft's last Ready.
	soft       raft.SoftState
	hard       raftlog.State
	lastIndex  uint64
	lastChange uint64 // the index of the last change of replicas
	restored   uint64 // the index of the last snapshot
	// campaignAt, unless it is zero, is when to stand for election ahead of the timeout.
	campaignAt uint64

	appends workQueue[appendJob]
	applies workQueue[*pb.Message]
	health

	transfers
	leaderState
	announcer announcer
	problems  problems
	founding  []seat
}

func newInstance(r *Replica, f files) (*instance, error) {
	inst := &instance{replica: r, cfg: &r.cfg, files: f, ticks: 1}
	inst.progress.L = &inst.mu
	inst.appends.ready.L, inst.applies.ready.L = &inst.mu, &inst.mu
	inst.mesh, inst.transfers, inst.announcer = newMesh(), newTransfers(f.self.Generation), newAnnouncer()
	inst.terms = make(chan termStart, 1)
	inst.room.Store(math.MaxInt64)
	inst.ctx, inst.fail = context.WithCancelCause(context.Background())
	return inst, inst.openRaft()
}

func (inst *instance) start() {
	inst.openMesh()
	inst.running.Go(inst.keepTime)
	inst.running.Go(inst.appendLoop)
	inst.running.Go(inst.applyLoop)
	inst.running.Go(inst.leadLoop)
	inst.running.Go(inst.announceLoop)
	inst.running.Go(inst.upkeepLoop)
	inst.running.Go(inst.scrubLoop)
}

// stop ends every goroutine, and leaves the files open.
func (inst *instance) stop() {
	inst.fail(net.ErrClosed)
	inst.mu.Lock()
	inst.endTerm(context.Cause(inst.ctx))
	inst.appends.close()
	inst.applies.close()
	inst.progress.Broadcast()
	inst.mu.Unlock()
	inst.closeMesh()
	inst.running.Wait()
}

// close closes the replica's files, and any snapshot that the instance had yet to install.
func (inst *instance) close() error {
	for c := range inst.staged {
		_ = c.Close() // the next opening deletes it
	}
	return inst.files.close()
}

// check ends the instance if err is not nil.
func (inst *instance) check(err error) {
	if err != nil {
		inst.fail(err)
	}
}

// checkCopy is check for an error from a copy. It ignores the error if a snapshot has replaced
// that copy. It is called with mu held.
func (inst *instance) checkCopy(c *homeCopy, err error) {
	if c == inst.copy {
		inst.check(asDamage(err))
	}
}

// keepTime calls tick once each Tick, until the instance ends.
func (inst *instance) keepTime() {
	ticks := inst.cfg.Ticks
	if ticks == nil {
		ticker := time.NewTicker(Tick)
		defer ticker.Stop()
		ticks = ticker.C
	}
	for {
		select {
		case <-inst.ctx.Done():
			return
		case <-ticks:
		}
		inst.mu.Lock()
		inst.tick()
		inst.mu.Unlock()
	}
}

func (inst *instance) tick() {
	inst.ticks++
	inst.checkHealth()
	if inst.leads() || inst.canLead() {
		inst.drive(inst.node.Tick)
	} else {
		inst.node.TickQuiesced() // it then stands for no election, but lets others
	}
	if inst.campaignAt == inst.ticks && inst.soft.Lead == raft.None && inst.canLead() {
		inst.drive(func() { _ = inst.node.Campaign() }) // it ignores what it cannot do
	}
	inst.considerLeading()
	inst.reconcile()
	if inst.ticks%statusTicks == 0 {
		inst.recentCommit = inst.hard.Commit
		inst.publishStatus()
		inst.logProblems()
	}
}

// await waits until done returns true, the instance ends, or the limit has passed. It is
// called with mu held.
func (inst *instance) await(limit time.Duration, done func() bool) {
	ctx, cancel := context.WithTimeout(inst.ctx, limit)
	defer cancel()
	inst.awaitContext(ctx, done)
}

func (inst *instance) awaitContext(ctx context.Context, done func() bool) {
	defer context.AfterFunc(ctx, func() {
		inst.mu.Lock()
		defer inst.mu.Unlock()
		inst.progress.Broadcast()
	})()
	for ctx.Err() == nil && !done() {
		inst.progress.Wait()
	}
}

package replica

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Apply waits while this many writes, or this many bytes of writes, have yet to reach the
// leader's copy.
const (
	maxPending      = 256
	maxPendingBytes = 32 << 20
)

const maxUncommittedChunks = 8

// A Term is the replicated store, for as long as one replica leads. Once the Term has ended,
// every call fails, and the next leader may or may not keep the Term's last writes.
//
// Only committed writes reach the copy. Reads see the uncommitted writes as layers over the
// copy, so there is nothing to undo when the Term ends.
type Term struct {
	// Number is Raft's term. Epoch is the same for all the terms of one replica set.
	Number uint64
	Epoch  string

	instance *instance
	copy     *homeCopy
	ctx      context.Context
	end      context.CancelCauseFunc

	// The instance's lock guards the fields that follow.
	pending      []pendingWrite
	pendingBytes int
	written      uint64 // the index of the last write
	committed    uint64
	// awaitingCopy counts the calls that wait for pending writes to reach the copy.
	awaitingCopy int
	// A check asks a majority whether this replica still leads. The commit of a write shows
	// the same, so a check is wanted only if Fence has been called since the last write.
	checkWanted             bool
	checksAsked, checksMade uint64
}

var _ store.Store = (*Term)(nil)

type pendingWrite struct {
	index uint64
	size  int
	layer *store.Layer
}

// Context returns a context that ends with the Term.
func (t *Term) Context() context.Context { return t.ctx }

// NewReader implements [store.Store].
func (t *Term) NewReader() (store.Reader, error) {
	t.instance.mu.Lock()
	layers := make([]*store.Layer, len(t.pending))
	for i, w := range t.pending {
		layers[i] = w.layer
	}
	t.instance.mu.Unlock()
	if err := context.Cause(t.ctx); err != nil {
		return nil, err
	}
	base, err := t.copy.NewReader()
	if err != nil {
		return nil, err
	}
	return store.Overlay(base, layers), nil
}

// Snapshot returns a snapshot of the copy, which has only committed writes. It first waits
// until the copy has every write so far, and until a majority has shown that this replica
// still leads.
func (t *Term) Snapshot() (*store.Snapshot, error) {
	t.Fence()
	if err := t.Sync(); err != nil {
		return nil, err
	}
	t.instance.mu.Lock()
	committed := t.committed
	t.awaitingCopy++
	err := t.await(func() bool { return len(t.pending) == 0 || t.pending[0].index > committed })
	t.awaitingCopy--
	t.instance.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return t.copy.Snapshot()
}

// Apply proposes b to the replicas.
func (t *Term) Apply(b *store.Batch) error {
	write, entries := encodeWrite(b, wire.At(time.Now()))
	layer := store.NewLayer(write)
	inst := t.instance
	inst.mu.Lock()
	defer inst.mu.Unlock()
	// No other entry may come between the entries of one write. A change of replicas adds
	// entries of its own, so a large write waits for any such change to end.
	large := len(write) > chunkSize
	if err := t.await(func() bool { return !t.full() && (!large || inst.readyForChange()) }); err != nil {
		return err
	}
	inst.midWrite = large
	for e := range entries {
		if err := t.propose(e); err != nil {
			return err
		}
	}
	if inst.midWrite {
		inst.midWrite = false
		inst.progress.Broadcast()
	}
	t.pending, t.pendingBytes = append(t.pending, pendingWrite{inst.lastIndex, len(write), layer}), t.pendingBytes+len(write)
	t.written, t.checkWanted = inst.lastIndex, false
	return nil
}

func (t *Term) full() bool { return len(t.pending) >= maxPending || t.pendingBytes >= maxPendingBytes }

// propose gives Raft one entry. Within a large write it first waits for the followers to catch
// up, which leaves the lock free for heartbeats.
func (t *Term) propose(e *pb.Entry) error {
	inst := t.instance
	if err := t.await(func() bool { return !inst.midWrite || inst.lastIndex-t.committed < maxUncommittedChunks }); err != nil {
		return err
	}
	err := errDeposed // unless Raft takes it
	inst.drive(func() { err = inst.node.Propose(e.GetData()) })
	if err != nil {
		inst.endTerm(errDeposed)
	}
	return context.Cause(t.ctx)
}

// Fence makes the next Sync fail if another replica had become the leader before this call.
func (t *Term) Fence() {
	t.instance.mu.Lock()
	defer t.instance.mu.Unlock()
	t.checkWanted = true
}

// Sync returns once a majority has synced every write that was applied before it began.
func (t *Term) Sync() error {
	inst := t.instance
	inst.mu.Lock()
	defer inst.mu.Unlock()
	if t.checkWanted && t.ctx.Err() == nil {
		t.checkWanted, inst.lastCheck = false, inst.lastCheck+1
		t.checksAsked = inst.lastCheck
		inst.drive(func() { inst.node.ReadIndex(binary.BigEndian.AppendUint64(nil, t.checksAsked)) })
	}
	written, asked := t.written, t.checksAsked
	return t.await(func() bool { return t.committed >= written && t.checksMade >= asked })
}

// await waits until done returns true, and returns nil. If the Term ends first, it returns the
// cause.
func (t *Term) await(done func() bool) error {
	for t.ctx.Err() == nil && !done() {
		t.instance.progress.Wait()
	}
	return context.Cause(t.ctx)
}

// recordProgress notes the commits and the answered checks that Raft has reported while this
// replica still leads.
func (t *Term) recordProgress(checks []raft.ReadState) {
	inst := t.instance
	if len(checks) == 0 && t.committed == inst.hard.Commit {
		return
	}
	for _, check := range checks {
		t.checksMade = max(t.checksMade, binary.BigEndian.Uint64(check.RequestCtx))
	}
	t.committed = inst.hard.Commit
	inst.progress.Broadcast()
}

// applied forgets the pending writes up to an index, which the copy now has.
func (t *Term) applied(index uint64) {
	wasFull := t.full()
	for len(t.pending) > 0 && t.pending[0].index <= index {
		t.pendingBytes -= t.pending[0].size
		t.pending[0], t.pending = pendingWrite{}, t.pending[1:]
	}
	if wasFull || t.awaitingCopy > 0 {
		t.instance.progress.Broadcast()
	}
}

// Room returns the room on the leader's disk. The room for new messages is less if no majority
// of the replicas has as much.
func (t *Term) Room() store.Room {
	room := t.copy.Room()
	room.New = min(room.New, t.instance.room.Load())
	return room
}

// Close waits for the last writes to be committed. It leaves the copy open.
func (t *Term) Close() error {
	_ = t.Sync() // if the Term has ended, nothing was promised of them
	return nil
}

// Fail ends the instance because the home cannot go on. The cause may be a failed read of the
// copy, so Fail checks the copy for damage. It does not wait.
func (t *Term) Fail(cause error) {
	if t.ctx.Err() != nil || errors.Is(cause, net.ErrClosed) {
		return
	}
	if r, err := t.copy.NewReader(); err != nil {
		cause = asDamage(err)
	} else {
		_ = r.Close() // it has read nothing
	}
	t.instance.fail(cause)
}

// Admits reports whether a pass belongs to a replica of the replica set.
func (t *Term) Admits(pass string) bool {
	inst := t.instance
	inst.mu.Lock()
	defer inst.mu.Unlock()
	return inst.seated(&t.copy.table, inst.peerWith(pass))
}

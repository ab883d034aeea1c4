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

// Apply waits while so many writes, or bytes of them, have yet to reach the leader's copy.
const (
	maxPending      = 256
	maxPendingBytes = 32 << 20
)

const maxUncommittedChunks = 8

// A Term is the replicated store, for as long as one member leads. Once it has ended every
// call fails, and its last writes may or may not be kept by the next leader.
//
// Only committed writes reach the copy. Reads see the others as layers over it, so there
// is nothing to undo when the Term ends.
type Term struct {
	// Number is Raft's term, and Epoch is the same for all the terms of one set.
	Number uint64
	Epoch  string

	member *member
	copy   *homeCopy
	ctx    context.Context
	end    context.CancelCauseFunc

	// The member's lock guards the rest.
	pending      []pendingWrite
	pendingBytes int
	written      uint64 // the index of the last write
	committed    uint64
	// awaitingCopy counts the calls that wait for pending writes to reach the copy.
	awaitingCopy int
	// A check asks a majority whether this member still leads. A write's commit shows that
	// too, so checkWanted says that Fence has been called since the last write.
	checkWanted             bool
	checksAsked, checksMade uint64
}

var _ store.Store = (*Term)(nil)

type pendingWrite struct {
	index uint64
	size  int
	layer *store.Layer
}

// Context returns one that ends with the Term.
func (t *Term) Context() context.Context { return t.ctx }

// NewReader is that of a [store.Store].
func (t *Term) NewReader() (store.Reader, error) {
	t.member.mu.Lock()
	layers := make([]*store.Layer, len(t.pending))
	for i, w := range t.pending {
		layers[i] = w.layer
	}
	t.member.mu.Unlock()
	if err := context.Cause(t.ctx); err != nil {
		return nil, err
	}
	base, err := t.copy.NewReader()
	if err != nil {
		return nil, err
	}
	return store.Overlay(base, layers), nil
}

// Snapshot is of the copy, and so has only what is committed. It first waits until the copy
// has every write so far, and a majority has shown that this member still leads.
func (t *Term) Snapshot() (*store.Snapshot, error) {
	t.Fence()
	if err := t.Sync(); err != nil {
		return nil, err
	}
	t.member.mu.Lock()
	committed := t.committed
	t.awaitingCopy++
	err := t.await(func() bool { return len(t.pending) == 0 || t.pending[0].index > committed })
	t.awaitingCopy--
	t.member.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return t.copy.Snapshot()
}

// Apply proposes b to the members.
func (t *Term) Apply(b *store.Batch) error {
	write, entries := encodeWrite(b, wire.At(time.Now()))
	layer := store.NewLayer(write)
	m := t.member
	m.mu.Lock()
	defer m.mu.Unlock()
	// No entry may come between those of one write, and a change of members brings its own.
	large := len(write) > chunkSize
	if err := t.await(func() bool { return !t.full() && (!large || m.settled()) }); err != nil {
		return err
	}
	m.midWrite = large
	for e := range entries {
		if err := t.propose(e); err != nil {
			return err
		}
	}
	if m.midWrite {
		m.midWrite = false
		m.progress.Broadcast()
	}
	t.pending, t.pendingBytes = append(t.pending, pendingWrite{m.lastIndex, len(write), layer}), t.pendingBytes+len(write)
	t.written, t.checkWanted = m.lastIndex, false
	return nil
}

func (t *Term) full() bool { return len(t.pending) >= maxPending || t.pendingBytes >= maxPendingBytes }

// propose gives Raft one entry. The chunks of a large write keep pace with the followers, so
// that the lock is free for heartbeats meanwhile.
func (t *Term) propose(e *pb.Entry) error {
	m := t.member
	if err := t.await(func() bool { return !m.midWrite || m.lastIndex-t.committed < maxUncommittedChunks }); err != nil {
		return err
	}
	err := errDeposed // unless Raft takes it
	m.drive(func() { err = m.node.Propose(e.GetData()) })
	if err != nil {
		m.endTerm(errDeposed)
	}
	return context.Cause(t.ctx)
}

// Fence has the next Sync fail if another member had become the leader before this call.
func (t *Term) Fence() {
	t.member.mu.Lock()
	defer t.member.mu.Unlock()
	t.checkWanted = true
}

// Sync returns once a majority has synced every write that was applied before it began.
func (t *Term) Sync() error {
	m := t.member
	m.mu.Lock()
	defer m.mu.Unlock()
	if t.checkWanted && t.ctx.Err() == nil {
		t.checkWanted, m.lastCheck = false, m.lastCheck+1
		t.checksAsked = m.lastCheck
		m.drive(func() { m.node.ReadIndex(binary.BigEndian.AppendUint64(nil, t.checksAsked)) })
	}
	written, asked := t.written, t.checksAsked
	return t.await(func() bool { return t.committed >= written && t.checksMade >= asked })
}

// await returns nil once done, unless the Term ends first.
func (t *Term) await(done func() bool) error {
	for t.ctx.Err() == nil && !done() {
		t.member.progress.Wait()
	}
	return context.Cause(t.ctx)
}

// confirm takes what Raft has learned while the member still leads.
func (t *Term) confirm(checks []raft.ReadState) {
	m := t.member
	if len(checks) == 0 && t.committed == m.hard.Commit {
		return
	}
	for _, check := range checks {
		t.checksMade = max(t.checksMade, binary.BigEndian.Uint64(check.RequestCtx))
	}
	t.committed = m.hard.Commit
	m.progress.Broadcast()
}

// applied forgets the writes that the copy has.
func (t *Term) applied(index uint64) {
	wasFull := t.full()
	for len(t.pending) > 0 && t.pending[0].index <= index {
		t.pendingBytes -= t.pending[0].size
		t.pending[0], t.pending = pendingWrite{}, t.pending[1:]
	}
	if wasFull || t.awaitingCopy > 0 {
		t.member.progress.Broadcast()
	}
}

// Room is that of the leader's disk. It is less for new messages if no majority has as much.
func (t *Term) Room() store.Room {
	room := t.copy.Room()
	room.New = min(room.New, t.member.room.Load())
	return room
}

// Close waits for the last writes to be committed. It leaves the copy open.
func (t *Term) Close() error {
	_ = t.Sync() // if the Term has ended, nothing was promised of them
	return nil
}

// Fail says that the home cannot go on, for a cause that may be a read of the copy. It does
// not wait.
func (t *Term) Fail(cause error) {
	if t.ctx.Err() != nil || errors.Is(cause, net.ErrClosed) {
		return
	}
	if r, err := t.copy.NewReader(); err != nil {
		cause = asDamage(err)
	} else {
		_ = r.Close() // it has read nothing
	}
	t.member.fail(cause)
}

// Admits reports whether a pass is that of a member of the set.
func (t *Term) Admits(pass string) bool {
	m := t.member
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.seated(&t.copy.table, m.peerWith(pass))
}

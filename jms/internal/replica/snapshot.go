package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A snapshot is the leader's whole copy, read at one moment while the replica set goes on
// working. It travels in pieces, each a batch in the store's portable encoding, and Raft's own
// message follows the last piece. The receiver fills a new copy beside its old copy.
const (
	pieceSize = 512 << 10
	// The sender waits while it has snapshotWindow bytes that the receiver has not stored.
	snapshotWindow = 4 << 20
	maxPieces      = snapshotWindow/pieceSize + 4
)

// transfers has the snapshots that an instance is sending or receiving.
type transfers struct {
	outgoing     map[uint64]*outgoing // by Raft id
	incoming     *incoming
	lastTransfer uint64
	// staged has the new copies that Raft has accepted and that are not yet installed.
	// received is the copy that Raft is being told of.
	staged         map[*homeCopy]struct{}
	received       *homeCopy
	lastGeneration uint64
}

func newTransfers(generation uint64) transfers {
	return transfers{outgoing: map[uint64]*outgoing{}, staged: map[*homeCopy]struct{}{}, lastGeneration: max(generation, adoptedGeneration)}
}

// An outgoing is a snapshot that is being sent.
type outgoing struct {
	id     uint64
	link   *link.Link
	ctx    context.Context
	cancel context.CancelFunc
	// pieces counts the pieces that have been sent. sent and stored count bytes.
	pieces       uint64
	sent, stored int64
	done         bool
}

func (out *outgoing) recordProgress(op *wire.Op) {
	out.stored, out.done = op.Count, !op.More
	if op.Error != nil {
		out.cancel()
	}
}

func (inst *instance) endTransfers() {
	for _, out := range inst.outgoing {
		out.cancel()
	}
}

// sendSnapshot starts to send the snapshot that Raft asks for with msg, and later reports the
// outcome to Raft.
func (inst *instance) sendSnapshot(msg *pb.Message) {
	to := msg.GetTo()
	p := inst.peerFor(to)
	if p == nil {
		inst.node.ReportSnapshot(to, raft.SnapshotFailure)
		return
	}
	if old := inst.outgoing[to]; old != nil {
		old.cancel()
	}
	inst.lastTransfer++
	out, c := &outgoing{id: inst.lastTransfer, link: p.link}, inst.copy
	out.ctx, out.cancel = context.WithCancel(inst.ctx)
	inst.outgoing[to] = out
	inst.cfg.Logger.Info("sending a copy of the home", "replica", p.status.Name)
	inst.running.Go(func() {
		defer out.cancel()
		err := inst.sendPieces(out, c, msg)
		inst.mu.Lock()
		defer inst.mu.Unlock()
		inst.checkCopy(c, err)
		inst.awaitContext(out.ctx, func() bool { return out.done || err != nil })
		if inst.outgoing[to] != out {
			return
		}
		delete(inst.outgoing, to)
		outcome := raft.SnapshotFinish
		if !out.done {
			outcome = raft.SnapshotFailure
		}
		inst.drive(func() { inst.node.ReportSnapshot(to, outcome) })
	})
}

// sendPieces sends the pieces, and then msg. Any error that it returns comes from reading the
// copy.
func (inst *instance) sendPieces(out *outgoing, c *homeCopy, msg *pb.Message) error {
	var piece store.Batch
	send := func(payload []byte, more bool) {
		inst.mu.Lock()
		defer inst.mu.Unlock()
		inst.awaitContext(out.ctx, func() bool { return out.sent-out.stored < snapshotWindow })
		if out.ctx.Err() == nil {
			out.link.Send(wire.Op{Kind: wire.Snapshot, Stream: c.table.Set, ID: out.id, Seq: out.pieces, More: more, Payloads: [][]byte{payload}})
			out.pieces, out.sent = out.pieces+1, out.sent+int64(len(payload))
		}
	}
	sendPiece := func() { send(piece.MovePortable(make([]byte, 0, piece.Size())), true) }
	err := c.scan(firstKey, func(key, value []byte) bool {
		piece.Set(key, value)
		if piece.Size() >= pieceSize {
			sendPiece()
		}
		return out.ctx.Err() == nil
	})
	if err == nil {
		sendPiece()
		send(marshal(msg), false)
	}
	return err
}

// An incoming is a snapshot that is being received.
type incoming struct {
	id     uint64
	from   *caller
	next   uint64 // the number of the piece that is due
	pieces chan wire.Op
	ctx    context.Context
	cancel context.CancelFunc
}

// receiveSnapshot passes a piece to the goroutine that stores it. The first piece of a
// snapshot cancels any other incoming snapshot.
func (inst *instance) receiveSnapshot(c *caller, op *wire.Op) error {
	if len(op.Payloads) != 1 || op.Stream == "" || !inst.sharesSet(op.Stream) {
		return errors.New("a snapshot is malformed, or is of another replica set")
	}
	if op.Seq == 0 && inst.ctx.Err() == nil {
		if inst.incoming != nil {
			inst.incoming.cancel()
		}
		in := &incoming{id: op.ID, from: c, pieces: make(chan wire.Op, maxPieces)}
		in.ctx, in.cancel = context.WithCancel(inst.ctx)
		inst.incoming, inst.lastGeneration = in, inst.lastGeneration+1
		generation := inst.lastGeneration
		inst.running.Go(func() { inst.storeSnapshot(in, generation) })
	}
	in := inst.incoming
	if in == nil || in.from != c || in.id != op.ID || in.next != op.Seq {
		c.link.Send(wire.Op{Kind: wire.Copied, ID: op.ID, More: true, Error: wire.Stale.Errorf("the snapshot has been given up")})
		return nil
	}
	in.next++
	select {
	case in.pieces <- *op:
		return nil
	default:
		return errors.New("a snapshot has outrun its window")
	}
}

// storeSnapshot fills a new copy, and offers the copy to Raft.
func (inst *instance) storeSnapshot(in *incoming, generation uint64) {
	defer in.cancel()
	dir := inst.replica.dir
	c, err := dir.openCopy(generation)
	if err != nil {
		inst.fail(asDamage(err))
		return
	}
	msg, err := fill(in, c)

	inst.mu.Lock()
	taken := err == nil && inst.offer(in, c, msg)
	if inst.incoming == in {
		inst.incoming = nil
	}
	inst.mu.Unlock()
	in.from.link.Send(wire.Op{Kind: wire.Copied, ID: in.id, More: err != nil, Error: wire.Invalid.Refusal(err)})
	if errors.As(err, new(diskError)) {
		inst.fail(asDamage(err))
	}
	if !taken {
		inst.check(dir.deleteCopy(c))
	}
}

// A diskError is a failure of the disk that a snapshot is stored on.
type diskError struct{ error }

func (e diskError) Unwrap() error { return e.error }

// fill stores the pieces in c, syncs them, and returns the Raft message that followed them.
func fill(in *incoming, c *homeCopy) (*pb.Message, error) {
	var b store.Batch
	for stored := int64(0); ; {
		var op wire.Op
		select {
		case <-in.ctx.Done():
			return nil, in.ctx.Err()
		case op = <-in.pieces:
		}
		if !op.More {
			if err := c.Sync(); err != nil {
				return nil, diskError{err}
			}
			msg, err := decodeMessage(op.Payloads)
			return msg, cmp.Or(err, c.load())
		}
		if err := b.AddPortable(op.Payloads[0]); err != nil {
			return nil, fmt.Errorf("a piece of a snapshot: %w", err)
		}
		if err := c.Apply(&b); err != nil {
			return nil, diskError{err}
		}
		stored += int64(len(op.Payloads[0]))
		in.from.link.Send(wire.Op{Kind: wire.Copied, ID: in.id, Count: stored, More: true})
	}
}

// offer gives Raft a copy, and reports whether Raft takes it. The copy may be newer than the
// one that the leader's message describes, so offer puts the copy's own description in the
// message.
func (inst *instance) offer(in *incoming, c *homeCopy, msg *pb.Message) (taken bool) {
	if in.ctx.Err() != nil || msg.GetType() != pb.MsgSnap || msg.GetTo() != inst.self.ID || !inst.sharesSet(c.table.Set) {
		return false
	}
	msg.Snapshot, inst.received, inst.returns[msg.GetFrom()] = c.snapshot(), c, in.from
	inst.step(msg)
	taken, inst.received = inst.received == nil, nil
	if taken {
		inst.staged[c] = struct{}{}
	}
	return taken
}

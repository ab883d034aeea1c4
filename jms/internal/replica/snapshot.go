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

// A snapshot is the leader's whole copy, read at one moment while the set goes on. It
// travels in pieces, each a batch in the store's portable encoding, and Raft's own message
// follows the last. The receiver fills a new copy beside its old one.
const (
	pieceSize = 512 << 10
	// The sender waits while it has snapshotWindow bytes that the receiver has not stored.
	snapshotWindow = 4 << 20
	maxPieces      = snapshotWindow/pieceSize + 4
)

// transfers are a member's snapshots that are under way.
type transfers struct {
	outgoing     map[uint64]*outgoing // by Raft id
	incoming     *incoming
	lastTransfer uint64
	// staged has the new copies that are open, and received is the one that Raft is being told of.
	staged         map[*homeCopy]struct{}
	received       *homeCopy
	lastGeneration uint64
}

func newTransfers(generation uint64) transfers {
	return transfers{outgoing: map[uint64]*outgoing{}, staged: map[*homeCopy]struct{}{}, lastGeneration: max(generation, adoptedGeneration)}
}

type outgoing struct {
	id     uint64
	link   *link.Link
	ctx    context.Context
	cancel context.CancelFunc
	// These count pieces and bytes.
	pieces       uint64
	sent, stored int64
	done         bool
}

func (out *outgoing) hear(op *wire.Op) {
	out.stored, out.done = op.Count, !op.More
	if op.Error != nil {
		out.cancel()
	}
}

func (m *member) endTransfers() {
	for _, out := range m.outgoing {
		out.cancel()
	}
}

// sendSnapshot starts on what Raft asks for with msg, and reports the outcome to Raft.
func (m *member) sendSnapshot(msg *pb.Message) {
	to := msg.GetTo()
	p := m.peerFor(to)
	if p == nil {
		m.node.ReportSnapshot(to, raft.SnapshotFailure)
		return
	}
	if old := m.outgoing[to]; old != nil {
		old.cancel()
	}
	m.lastTransfer++
	out, c := &outgoing{id: m.lastTransfer, link: p.link}, m.copy
	out.ctx, out.cancel = context.WithCancel(m.ctx)
	m.outgoing[to] = out
	m.cfg.Logger.Info("sending a copy of the home", "member", p.status.Name)
	m.running.Go(func() {
		defer out.cancel()
		err := m.stream(out, c, msg)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.checkCopy(c, err)
		m.awaitContext(out.ctx, func() bool { return out.done || err != nil })
		if m.outgoing[to] != out {
			return
		}
		delete(m.outgoing, to)
		outcome := raft.SnapshotFinish
		if !out.done {
			outcome = raft.SnapshotFailure
		}
		m.drive(func() { m.node.ReportSnapshot(to, outcome) })
	})
}

// stream sends the pieces, and then msg. Its error is from the copy.
func (m *member) stream(out *outgoing, c *homeCopy, msg *pb.Message) error {
	var piece store.Batch
	send := func(payload []byte, more bool) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.awaitContext(out.ctx, func() bool { return out.sent-out.stored < snapshotWindow })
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

type incoming struct {
	id     uint64
	from   *caller
	next   uint64 // the number of the piece that is due
	pieces chan wire.Op
	ctx    context.Context
	cancel context.CancelFunc
}

// receiveSnapshot passes a piece to the goroutine that stores it. A first piece ends any
// other snapshot.
func (m *member) receiveSnapshot(c *caller, op *wire.Op) error {
	if len(op.Payloads) != 1 || op.Stream == "" || !m.sharesSet(op.Stream) {
		return errors.New("a snapshot is malformed, or is of another set")
	}
	if op.Seq == 0 && m.ctx.Err() == nil {
		if m.incoming != nil {
			m.incoming.cancel()
		}
		in := &incoming{id: op.ID, from: c, pieces: make(chan wire.Op, maxPieces)}
		in.ctx, in.cancel = context.WithCancel(m.ctx)
		m.incoming, m.lastGeneration = in, m.lastGeneration+1
		generation := m.lastGeneration
		m.running.Go(func() { m.storeSnapshot(in, generation) })
	}
	in := m.incoming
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

// storeSnapshot fills a new copy, and offers that to Raft.
func (m *member) storeSnapshot(in *incoming, generation uint64) {
	defer in.cancel()
	dir := m.replica.dir
	c, err := dir.openCopy(generation)
	if err != nil {
		m.fail(asDamage(err))
		return
	}
	msg, err := fill(in, c)

	m.mu.Lock()
	taken := err == nil && m.offer(in, c, msg)
	if m.incoming == in {
		m.incoming = nil
	}
	m.mu.Unlock()
	in.from.link.Send(wire.Op{Kind: wire.Copied, ID: in.id, More: err != nil, Error: wire.Invalid.Refusal(err)})
	if errors.As(err, new(diskError)) {
		m.fail(asDamage(err))
	}
	if !taken {
		m.check(dir.dropCopy(c))
	}
}

// A diskError is a failure of the disk that a snapshot is stored on.
type diskError struct{ error }

func (e diskError) Unwrap() error { return e.error }

// fill stores the pieces, syncs them, and returns the message that followed.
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

// offer reports whether Raft takes a copy. That may be later than the one that the leader's
// message describes, so the message gets the copy's own description.
func (m *member) offer(in *incoming, c *homeCopy, msg *pb.Message) (taken bool) {
	if in.ctx.Err() != nil || msg.GetType() != pb.MsgSnap || msg.GetTo() != m.self.ID || !m.sharesSet(c.table.Set) {
		return false
	}
	msg.Snapshot, m.received, m.returns[msg.GetFrom()] = c.snapshot(), c, in.from
	m.step(msg)
	taken, m.received = m.received == nil, nil
	if taken {
		m.staged[c] = struct{}{}
	}
	return taken
}

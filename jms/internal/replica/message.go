package replica

import (
	"errors"
	"fmt"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// setID returns the id of the replica set that this replica has a copy of, or "" if it is
// blank.
func (inst *instance) setID() string {
	if inst.copy == nil {
		return ""
	}
	return inst.copy.table.Set
}

// sharesSet reports whether this replica may replicate with a replica whose setID is set. A
// directory that has a home of its own must not be given a copy.
func (inst *instance) sharesSet(set string) bool {
	return !inst.hasHome && (set == "" || inst.copy == nil || set == inst.copy.table.Set)
}

// send sends a Raft message, or discards it if there is no link. Raft then tries again.
func (inst *instance) send(msg *pb.Message) {
	if raft.IsResponseMsg(msg.GetType()) {
		if c := inst.returns[msg.GetTo()]; c != nil {
			c.link.Send(encodeMessage(msg, inst.setID()))
		}
	} else if p := inst.peerFor(msg.GetTo()); p != nil {
		p.link.Send(encodeMessage(msg, inst.setID()))
	}
}

// encodeMessage returns the operation for a Raft message. The data of each entry is a payload
// of its own, so that it is not copied.
func encodeMessage(msg *pb.Message, set string) wire.Op {
	entries := msg.GetEntries()
	payloads := make([][]byte, 1, 1+len(entries))
	msg.Entries = make([]*pb.Entry, len(entries))
	for i, e := range entries {
		msg.Entries[i], payloads = &pb.Entry{Term: e.Term, Index: e.Index, Type: e.Type}, append(payloads, e.GetData())
	}
	payloads[0] = marshal(msg)
	return wire.Op{Kind: wire.Raft, Stream: set, Payloads: payloads}
}

func decodeMessage(payloads [][]byte) (*pb.Message, error) {
	msg := new(pb.Message)
	if len(payloads) == 0 {
		return nil, errors.New("a message of Raft's is empty")
	}
	if err := proto.Unmarshal(payloads[0], msg); err != nil {
		return nil, fmt.Errorf("a message of Raft's: %w", err)
	}
	if len(msg.GetEntries()) != len(payloads)-1 {
		return nil, errors.New("a message of Raft's lacks the data of its entries")
	}
	for i, e := range msg.GetEntries() {
		if e.GetIndex() != msg.GetIndex()+1+uint64(i) {
			return nil, errors.New("a message of Raft's has entries out of order")
		}
		e.Data = payloads[1+i]
	}
	if msg.GetFrom() == raft.None || raft.IsLocalMsgTarget(msg.GetFrom()) || msg.GetTerm() == 0 {
		return nil, errors.New("a message of Raft's has no valid sender")
	}
	return msg, nil
}

func isBetweenReplicas(msg *pb.Message) bool {
	switch msg.GetType() {
	case pb.MsgApp:
		return msg.GetIndex() > 0 // every log starts after a snapshot
	case pb.MsgAppResp, pb.MsgHeartbeat, pb.MsgHeartbeatResp, pb.MsgPreVote, pb.MsgPreVoteResp, pb.MsgVote, pb.MsgVoteResp, pb.MsgTimeoutNow:
		return true
	default:
		return false
	}
}

// receiveRaft steps Raft with the message in op, if the message is for this replica. From is
// the caller that sent a request, and is nil for an answer.
func (inst *instance) receiveRaft(from *caller, op *wire.Op) error {
	msg, err := decodeMessage(op.Payloads)
	switch {
	case err != nil:
		return err
	case !isBetweenReplicas(msg):
		return fmt.Errorf("a replica does not send such a %s", msg.GetType())
	case msg.GetTo() != inst.self.ID || !inst.sharesSet(op.Stream) || inst.lagging && len(msg.GetEntries()) > 0:
		return nil
	}
	if from != nil {
		inst.returns[msg.GetFrom()] = from
	}
	inst.step(msg)
	return nil
}

// request acts on an operation from a replica that has dialled this one. It ignores an unknown
// kind of operation, which a later version may send. It also ignores a replica that has been
// removed.
func (inst *instance) request(c *caller, op *wire.Op) error {
	if inst.known.Set != "" && !inst.seated(&inst.known, c.peer) {
		return nil
	}
	switch op.Kind {
	case wire.Raft:
		return inst.receiveRaft(c, op)
	case wire.Snapshot:
		return inst.receiveSnapshot(c, op)
	case wire.Retire:
		// The sender's table lacks this replica's id. A leader whose table is out of date is
		// ignored.
		if inst.copy != nil && op.Stream == inst.setID() && op.ID == inst.self.ID && op.Seq >= inst.copy.table.Index {
			inst.fail(errRetired)
		}
	default:
	}
	return nil
}

// response acts on an operation that has come back from a peer that this replica has dialled.
func (inst *instance) response(p *peer, op *wire.Op) error {
	switch op.Kind {
	case wire.Raft:
		return inst.receiveRaft(nil, op)
	case wire.Status:
		return inst.receiveStatus(p, op)
	case wire.Copied:
		if out := inst.outgoing[p.status.ID]; out != nil && out.id == op.ID {
			out.recordProgress(op)
			inst.progress.Broadcast()
		}
	default:
	}
	return nil
}

package replica

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/skeinmq/skein/internal/replicaset"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func appendMessage() *pb.Message {
	return &pb.Message{
		Type: pb.MsgApp.Enum(), From: new(uint64(1)), To: new(uint64(2)), Term: new(uint64(3)), Index: new(uint64(9)), LogTerm: new(uint64(2)), Commit: new(uint64(8)),
		Entries: numbered(10, 3, &pb.Entry{Data: []byte("write")}, &pb.Entry{Type: pb.EntryConfChangeV2.Enum(), Data: []byte("change")}),
	}
}

func TestAMessageArrivesAsItWasAndLeavesTheLogsEntriesAlone(t *testing.T) {
	sent := appendMessage()
	inLog := sent.GetEntries()
	op := encodeMessage(sent, "set")
	require.Equal(t, "set", op.Stream)
	got, err := decodeMessage(op.Payloads)
	require.NoError(t, err)
	require.True(t, proto.Equal(appendMessage(), got), got)
	require.True(t, slices.EqualFunc(appendMessage().GetEntries(), inLog, func(a, b *pb.Entry) bool { return proto.Equal(a, b) }))
}

func TestAMessageThatRaftMustNotSeeIsRefused(t *testing.T) {
	changed := func(change func(*pb.Message)) [][]byte {
		msg := appendMessage()
		change(msg)
		return encodeMessage(msg, "").Payloads
	}
	whole := changed(func(*pb.Message) {})
	for name, payloads := range map[string][][]byte{
		"nothing":              nil,
		"no protocol buffer":   {{0xff}},
		"too few payloads":     whole[:2],
		"too many payloads":    append(whole, nil),
		"a gap before entries": changed(func(m *pb.Message) { *m.Index-- }),
		"a gap among entries":  changed(func(m *pb.Message) { *m.Entries[1].Index++ }),
		"from nobody":          changed(func(m *pb.Message) { m.From = nil }),
		"from the own disk":    changed(func(m *pb.Message) { m.From = new(raft.LocalAppendThread) }),
		"no term":              changed(func(m *pb.Message) { m.Term = nil }),
	} {
		_, err := decodeMessage(payloads)
		require.ErrorContains(t, err, "a message of Raft's", name)
	}
}

func FuzzAMessageIsRefusedOrSurvivesARoundTrip(f *testing.F) {
	f.Add(encodeMessage(appendMessage(), "").Payloads[0], []byte("a|b|"))
	f.Add(marshal(&pb.Message{Type: pb.MsgVote.Enum(), From: new(uint64(1)), Term: new(uint64(1))}), []byte{})
	f.Fuzz(func(t *testing.T, head, data []byte) {
		payloads := bytes.Split(data, []byte("|"))
		payloads[0] = head
		msg, err := decodeMessage(payloads)
		if err != nil {
			return
		}
		require.NotZero(t, msg.GetFrom())
		require.NotZero(t, msg.GetTerm())
		op := encodeMessage(msg, "")
		again, err := decodeMessage(op.Payloads)
		require.NoError(t, err)
		require.Equal(t, op, encodeMessage(again, ""))
		require.Equal(t, payloads[1:], op.Payloads[1:])
	})
}

var fullTable = table{Set: "set", Home: "home", Index: 300, Seats: append(threeSeats(1), seat{Name: "c", Endpoint: "inproc://d", Assigned: true})}

// fuzzDecode checks that what decode accepts is encoded again without loss.
func fuzzDecode[T any](f *testing.F, seed T) {
	got, err := decode[T](encode(&seed))
	require.NoError(f, err)
	require.Equal(f, seed, got)
	f.Add(encode(&seed))
	f.Add(encode(new(T)))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := decode[T](data)
		if err != nil {
			require.ErrorContains(t, err, "cannot be read")
			return
		}
		again, err := decode[T](encode(&v))
		require.NoError(t, err)
		require.Equal(t, v, again)
	})
}

func FuzzAnIdentityIsRefusedOrSurvivesARoundTrip(f *testing.F) {
	fuzzDecode(f, identity{Name: "a", ID: 1 << 62, Generation: 2, Recovering: true})
}

func FuzzATableIsRefusedOrSurvivesARoundTrip(f *testing.F) { fuzzDecode(f, fullTable) }

func FuzzAStatusIsRefusedOrSurvivesARoundTrip(f *testing.F) {
	fuzzDecode(f, status{
		Name: "a", ID: 1, Table: fullTable, Listed: []string{"a", "b", "c"}, HasHome: true, Lost: true,
		Role: wire.Leader, Term: 2, Index: 3, Room: -4, Serving: true, Copying: true, Unfit: true, Pass: "pass",
	})
}

func TestAMalformedStatusIsRefused(t *testing.T) {
	for name, payloads := range map[string][][]byte{
		"no payload":     nil,
		"no envelope":    {[]byte("status")},
		"a bad name":     {encode(&status{Name: "a\x1b[2J", ID: 1})},
		"no id":          {encode(&status{Name: "a"})},
		"too many seats": {encode(&status{Name: "a", ID: 1, Table: table{Seats: make([]seat, 2*replicaset.MaxSize+1)}})},
	} {
		var p peer
		require.Error(t, new(instance).receiveStatus(&p, &wire.Op{Kind: wire.Status, Payloads: payloads}), name)
		require.Zero(t, p, name)
	}
}

package replica

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/skeinmq/skein/jms/internal/raftlog"
	"github.com/skeinmq/skein/jms/internal/store"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func applied(t *testing.T, b *store.Batch) map[string]string {
	s := store.Memory()
	require.NoError(t, s.Apply(b))
	return messagesIn(t, s)
}

func TestAWriteOfAnySizeIsAppliedWithItsLastEntry(t *testing.T) {
	const overhead = 7 // of a value of about a chunk, with a key of one byte
	for size, count := range map[int]int{
		0: 1, chunkSize - overhead: 1, chunkSize - overhead + 1: 2, 2*chunkSize - overhead: 2, 2*chunkSize - overhead + 1: 3,
	} {
		value := noise(size)
		entries := numbered(10, 2, writeOf("z", value, 99)...)
		require.Len(t, entries, count, size)
		var writes assembler
		var b store.Batch
		var at position
		for _, e := range entries {
			require.True(t, b.Empty())
			require.Zero(t, at)
			require.LessOrEqual(t, len(e.GetData()), raftlog.MaxEntry)
			require.NoError(t, writes.add(e, &b, &at))
		}
		require.Equal(t, position{Index: 9 + uint64(count), Term: 2, Written: 99}, at)
		require.True(t, bytes.Equal(value, []byte(applied(t, &b)["z"])))
	}
}

// A replica may also start again at any point, and go on from its copy's position.
func TestAWriteWhoseLeaderFellInTheMiddleLeavesNothing(t *testing.T) {
	value := noise(2 * chunkSize)
	for kept := 1; kept <= 2; kept++ {
		log := slices.Concat(
			numbered(1, 1, slices.Concat(writeOf("z1", nil, 10), writeOf("z2", value, 20)[:kept])...),
			numbered(2+uint64(kept), 2, slices.Concat([]*pb.Entry{{}}, writeOf("z3", value, 30))...))
		for restart := range log {
			var b store.Batch
			var at position
			for _, end := range []int{restart, len(log)} {
				var writes assembler
				for _, e := range log[at.Index:end] {
					require.NoError(t, writes.add(e, &b, &at))
					require.NotEqualValues(t, 20, at.Written)
				}
			}
			require.Equal(t, position{Index: uint64(len(log)), Term: 2, Written: 30}, at)
			got := applied(t, &b)
			require.True(t, len(got) == 2 && got["z3"] == string(value))
		}
	}
}

func TestEntriesThatMakeNoWriteAreRefused(t *testing.T) {
	chunk := func(flags byte, data ...byte) []byte { return append([]byte{format, flags, 9: 0}, data...) }
	for name, c := range map[string]struct {
		entries [][]byte
		want    error
	}{
		"a newer format":    {[][]byte{{format + 1}}, store.ErrNewerFormat},
		"format zero":       {[][]byte{{0, firstChunk | lastChunk, 10: 0}}, errBadEntry},
		"half a header":     {[][]byte{chunk(firstChunk)[:entryHeader-1]}, errBadEntry},
		"no first chunk":    {[][]byte{chunk(lastChunk, 0)}, errBadEntry},
		"two first chunks":  {[][]byte{chunk(firstChunk, 0), chunk(firstChunk|lastChunk, 0)}, errBadEntry},
		"a malformed batch": {[][]byte{chunk(firstChunk, 0), chunk(lastChunk, 9)}, errBadEntry},
	} {
		var writes assembler
		var at position
		var err error
		for _, e := range c.entries {
			require.NoError(t, err, name)
			err = writes.add(&pb.Entry{Index: new(uint64(1)), Data: e}, new(store.Batch), &at)
		}
		require.ErrorIs(t, err, c.want, name)
		require.Zero(t, at, name)
	}
}

func TestAChangeOfReplicasIsNoWrite(t *testing.T) {
	var b store.Batch
	at := position{Written: 7}
	change := numbered(5, 2, &pb.Entry{Type: pb.EntryConfChangeV2.Enum(), Data: []byte{format + 1}})[0]
	require.NoError(t, new(assembler).add(change, &b, &at))
	require.True(t, b.Empty())
	require.Equal(t, position{Index: 5, Term: 2, Written: 7}, at)
}

func FuzzTheAssemblerRefusesEntriesOrMovesOnByWholeWrites(f *testing.F) {
	const separator = "|"
	f.Add(writeOf("z", []byte("v"), 1)[0].GetData())
	f.Add([]byte("\x01\x01time----\x00\x01|\x01\x02time----\x01z\x00|\x01\x01time----||\x01\x03time----\x00"))
	f.Fuzz(func(t *testing.T, log []byte) {
		var writes assembler
		var at position
		for i, data := range bytes.Split(log, []byte(separator)) {
			var b store.Batch
			before, index := at, uint64(i+1)
			switch err := writes.add(&pb.Entry{Index: &index, Data: data}, &b, &at); {
			case err != nil:
				require.True(t, errors.Is(err, errBadEntry) || errors.Is(err, store.ErrNewerFormat), err)
				require.Equal(t, before, at)
				return
			case len(data) > 0 && data[1]&lastChunk == 0:
				require.Equal(t, before, at)
				require.True(t, b.Empty())
			default:
				require.Equal(t, index, at.Index)
				require.Empty(t, writes.chunks)
			}
		}
	})
}

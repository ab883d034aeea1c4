package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"runtime"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A write of the home is a batch in the store's portable encoding. It is cut into chunks of
// chunkSize bytes, which go into consecutive entries. An entry's data is the format, the
// entry's flags, the time of the write in milliseconds, and the chunk.
const (
	format      = 1
	entryHeader = 2 + 8
	chunkSize   = 1 << 20

	firstChunk = 1
	lastChunk  = 2
)

// encodeWrite empties b, and returns its encoding and the entries that carry the encoding.
func encodeWrite(b *store.Batch, now wire.Millis) (write []byte, entries iter.Seq[*pb.Entry]) {
	header := func(dst []byte, flags byte) []byte {
		return binary.BigEndian.AppendUint64(append(dst, format, flags), uint64(now))
	}
	whole := b.MovePortable(header(make([]byte, 0, entryHeader+binary.MaxVarintLen64+b.Size()), firstChunk|lastChunk))
	write = whole[entryHeader:]
	return write, func(yield func(*pb.Entry) bool) {
		if len(write) <= chunkSize {
			yield(&pb.Entry{Data: whole})
			return
		}
		for start := 0; start < len(write); start += chunkSize {
			end, flags := min(start+chunkSize, len(write)), byte(0)
			if start == 0 {
				flags |= firstChunk
			}
			if end == len(write) {
				flags |= lastChunk
			}
			if !yield(&pb.Entry{Data: append(header(nil, flags), write[start:end]...)}) {
				return
			}
		}
	}
}

// An assembler turns entries back into writes.
type assembler struct {
	// chunks are the chunks so far of an incomplete write. If the leader fails before it has
	// finished the write, the next leader's first entry, which is empty, discards them.
	chunks [][]byte
}

var errBadEntry = errors.New("an entry of the log is malformed")

// add takes the next entry. If the entry completes a write, add adds the write to b. It
// advances at past the entry, unless the entry is in the middle of a write.
func (a *assembler) add(e *pb.Entry, b *store.Batch, at *position) error {
	if data := e.GetData(); len(data) > 0 && e.GetType() == pb.EntryNormal {
		switch {
		case data[0] > format:
			return fmt.Errorf("%w: the leader writes entries of format %d, and this version of Skein reads %d", store.ErrNewerFormat, data[0], format)
		case data[0] != format || len(data) < entryHeader || (data[1]&firstChunk != 0) != (len(a.chunks) == 0):
			return errBadEntry
		}
		a.chunks = append(a.chunks, data[entryHeader:])
		if data[1]&lastChunk == 0 {
			return nil
		}
		write := a.chunks[0]
		if len(a.chunks) > 1 {
			write = make([]byte, 0, len(a.chunks)*chunkSize)
			for i, chunk := range a.chunks {
				write, a.chunks[i] = append(write, chunk...), nil
				runtime.Gosched() // as the store does between the steps of a large copy
			}
		}
		if err := b.AddPortable(write); err != nil {
			return fmt.Errorf("%w: %w", errBadEntry, err)
		}
		at.Written = wire.Millis(binary.BigEndian.Uint64(data[2:]))
	}
	clear(a.chunks)
	a.chunks, at.Index, at.Term = a.chunks[:0], e.GetIndex(), e.GetTerm()
	return nil
}

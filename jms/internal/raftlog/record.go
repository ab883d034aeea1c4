package raftlog

import (
	"encoding/binary"
	"hash/crc32"

	pb "go.etcd.io/raft/v3/raftpb"
)

// A record is the length and the checksum of its body, and then the body. The body is a kind,
// the numbers of that kind, and any data. Every number is big-endian.
const (
	headerSize = 8
	// MaxEntry bounds the data of an entry.
	MaxEntry  = 4 << 20
	maxRecord = MaxEntry + 64
)

type kind byte

// The kinds of record, each with its numbers and, after the colon, its data.
const (
	startRecord kind = 's' // segment, the last checksum of the segment before
	stateRecord kind = 'v' // term, vote, commit: the user's bytes
	resetRecord kind = 'r' // index, term: the user's bytes
	entryRecord kind = 'e' // index, term, commit, type: the entry's data
)

func (k kind) numbers() int {
	switch k {
	case startRecord, resetRecord:
		return 2
	case stateRecord:
		return 3
	case entryRecord:
		return 4
	}
	return 0
}

type record struct {
	kind    kind
	numbers [4]uint64
	data    []byte
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// append appends r to dst, and returns r's checksum. The seed is the checksum of the previous
// record.
func (r *record) append(dst []byte, seed uint32) (_ []byte, sum uint32) {
	start := len(dst)
	dst = append(binary.BigEndian.AppendUint64(dst, 0), byte(r.kind))
	for _, n := range r.numbers[:r.kind.numbers()] {
		dst = binary.BigEndian.AppendUint64(dst, n)
	}
	dst = append(dst, r.data...)
	body := dst[start+headerSize:]
	sum = crc32.Update(seed, castagnoli, body)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(body)))
	binary.BigEndian.PutUint32(dst[start+4:], sum)
	return dst, sum
}

// parseRecord reads the record at the start of data. The size is zero if none is there.
func parseRecord(data []byte, seed uint32) (r record, size int, sum uint32) {
	if len(data) < headerSize {
		return r, 0, 0
	}
	length, sum := binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:])
	if length == 0 || length > maxRecord || int(length) > len(data)-headerSize {
		return r, 0, 0
	}
	size = headerSize + int(length)
	body := data[headerSize:size:size]
	r.kind = kind(body[0])
	count := r.kind.numbers()
	if count == 0 || len(body) < 1+8*count || crc32.Update(seed, castagnoli, body) != sum {
		return r, 0, 0
	}
	for i := range count {
		r.numbers[i] = binary.BigEndian.Uint64(body[1+8*i:])
	}
	r.data = body[1+8*count:]
	return r, size, sum
}

// recordOf returns the record of an entry. Each such record carries the commit index, because
// Raft requires that a replica which has a change of configuration knows that the previous
// change was committed.
func recordOf(e *pb.Entry, commit uint64) record {
	return record{entryRecord, [4]uint64{e.GetIndex(), e.GetTerm(), min(commit, e.GetIndex()), uint64(e.GetType())}, e.GetData()}
}

func (r *record) entry() *pb.Entry {
	return &pb.Entry{Index: new(r.numbers[0]), Term: new(r.numbers[1]), Type: pb.EntryType(r.numbers[3]).Enum(), Data: r.data}
}

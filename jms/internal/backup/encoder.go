package backup

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"

	"github.com/skeinmq/skein/jms/internal/schema"
)

// A piece is made of whole blocks. Records are added until it has pieceSize bytes, so that it
// fits in pieceRoom together with its last checksum and the end of the file.
const (
	pieceRoom = 256 << 10
	pieceSize = pieceRoom - 64
)

// A Source is a [store.Snapshot].
type Source interface {
	Read(yield func(key, value []byte) (accepted bool)) (more bool, _ error)
}

// An Encoder turns a Source into a file, a piece at a time. It leaves out the keys that a
// replica keeps in addition to its home's, so every backup restores as a single node.
type Encoder struct {
	source      Source
	description Description
	sum         checksum
	begun       bool
	records     uint64
	written     int // bytes of the current record that earlier pieces have

	piece    []byte
	revealed []string
	err      error
}

// NewEncoder returns an Encoder that is at the start of the file.
func NewEncoder(source Source, d Description) *Encoder {
	return &Encoder{source: source, description: d}
}

// A Piece is the next bytes of a file.
type Piece struct {
	Data []byte
	// More is false for the last piece.
	More bool
	// Reveals has the destinations whose queues the piece defines. Their messages are in this
	// piece or later ones, since definitions have lower keys.
	Reveals []string
}

// Next returns the next piece, which is the caller's to keep.
func (e *Encoder) Next() (Piece, error) {
	e.piece, e.revealed = make([]byte, 0, pieceRoom), nil
	if !e.begun {
		e.begun = true
		description, err := json.Marshal(e.description)
		if err != nil {
			return Piece{}, err
		}
		e.piece = e.sum.seal(binary.BigEndian.AppendUint32(append(e.piece, magic...), version), 0)
		e.addBlock(descriptionBlock, func() { e.piece = append(e.piece, description...) })
	}
	var more bool
	var err error
	e.addBlock(recordsBlock, func() { more, err = e.source.Read(e.addRecord) })
	if err == nil {
		err = e.err
	}
	if err != nil {
		return Piece{}, err
	}
	if !more {
		e.addBlock(endBlock, func() { e.piece = binary.BigEndian.AppendUint64(e.piece, e.records) })
	}
	return Piece{Data: e.piece, More: more, Reveals: e.revealed}, nil
}

// addBlock adds a block to the piece. The function fill appends the block's data.
func (e *Encoder) addBlock(kind byte, fill func()) {
	head := len(e.piece)
	e.piece = append(e.piece, make([]byte, blockHeadSize+crc32.Size)...)
	data := len(e.piece)
	fill()
	e.sum.seal(binary.BigEndian.AppendUint32(append(e.piece[:head], kind), uint32(len(e.piece)-data)), head) // in place
	e.piece = e.sum.seal(e.piece, data)
}

// addRecord adds as much of a record as the piece has room for, and reports whether the record
// is now complete.
func (e *Encoder) addRecord(key, value []byte) (whole bool) {
	switch kind := schema.Kind(key[0]); {
	case kind == schema.ReplicaKeys:
		return true
	case kind == schema.QueueKeys && e.written == 0:
		var destination string
		destination, e.err = destinationOf(value)
		if e.err != nil {
			return false
		}
		e.revealed = append(e.revealed, destination)
	}
	var buffer [2 * binary.MaxVarintLen64]byte
	sizes := binary.AppendUvarint(binary.AppendUvarint(buffer[:0], uint64(len(key))), uint64(len(value)))
	skip := e.written
	for _, part := range [...][]byte{sizes, key, value} {
		skipped := min(skip, len(part))
		part, skip = part[skipped:], skip-skipped
		n := min(len(part), pieceSize-len(e.piece))
		e.piece, e.written = append(e.piece, part[:n]...), e.written+n
		if n < len(part) {
			return false
		}
	}
	e.records, e.written = e.records+1, 0
	return true
}

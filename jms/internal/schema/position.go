package schema

const (
	// Bands is the number of priorities that an envelope can have. A band is the part of a
	// queue that has the messages of one priority. Band 0 has the highest priority.
	Bands = 10
	// MaxBands is the most bands that a queue may have.
	MaxBands = 256

	// MaxSeq is the highest number in a send stream, or in a log of ids.
	MaxSeq = 1<<60 - 1

	// A Position's top four bits hold its band, up to topBand. The next eight bits hold how far
	// the band is above topBand. So positions sort by band, and the positions of the first
	// bands are the same as in the formats that had no further bands.
	topBand, topShift = 15, 60
	seqBits           = 52
	// MaxPlace is the highest sequence number in a queue.
	MaxPlace = 1<<seqBits - 1
)

// A Position is a message's place in its queue: its band, and then a sequence
// number that no other message of the queue has had.
type Position uint64

// Place returns the Position of a sequence number in a band.
func Place(band int, seq uint64) Position {
	top := min(band, topBand)
	return Position(uint64(top)<<topShift | uint64(band-top)<<seqBits | seq)
}

// Band returns p's band.
func (p Position) Band() int { return min(int(p>>topShift)+int(p>>seqBits&0xff), MaxBands-1) }

// Seq returns p's sequence number.
func (p Position) Seq() uint64 { return uint64(p) & MaxPlace }

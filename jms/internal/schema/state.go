package schema

// A State is a queue's counters: what could otherwise be found only by scanning its messages.
type State struct {
	Next            uint64 // the next sequence number
	Messages, Bytes uint64 // delayed and waiting ones included
	Delayed         uint64
	// Messages numbered below RedeliveredBelow were in the queue when the node crashed while
	// the queue had a consumer. They may have been delivered.
	RedeliveredBelow uint64
	ConsumerState    ConsumerState
	Bands            [Bands]Band

	// Waiting counts the messages behind the first of their groups. Grouped says that
	// every ready message that names a group has joined it.
	Waiting uint64
	Grouped bool

	// If Measured is set, BodyBytes is the size of the bodies of all but the delayed messages.
	Measured  bool
	BodyBytes uint64

	// MoreBands are the bands after the first Bands, up to the last that the queue has used.
	// The empty ones are not stored.
	MoreBands []Band
}

// BandCount returns the number of bands that may have messages.
func (s *State) BandCount() int { return Bands + len(s.MoreBands) }

// Band returns a band, and adds it if necessary. The result is valid until the next call.
func (s *State) Band(band int) *Band {
	if band < Bands {
		return &s.Bands[band]
	}
	for s.BandCount() <= band {
		s.MoreBands = append(s.MoreBands, Band{})
	}
	return &s.MoreBands[band-Bands]
}

// ConsumerState says whether a queue has a consumer.
type ConsumerState uint64

// These are the values of ConsumerState. A queue that is loaded with HasConsumer becomes
// Crashed, and stays so until its next consumer attaches.
const (
	NoConsumer ConsumerState = iota
	HasConsumer
	Crashed
)

// A Band is the messages of one priority that are not delayed. Their numbers are
// in [Head, Tail).
type Band struct{ Head, Tail, Count uint64 }

// Append appends the encoding of s.
func (s *State) Append(dst []byte) []byte {
	dst = AppendNumbers(dst, s.Next, s.Messages, s.Bytes, s.Delayed, s.RedeliveredBelow, uint64(s.ConsumerState))
	for _, b := range s.Bands {
		dst = AppendNumbers(dst, b.Head, b.Tail, b.Count)
	}
	// Each further part is written only if it, or a later part, is not zero.
	if s.Grouped || s.Waiting > 0 || s.Measured || len(s.MoreBands) > 0 {
		dst = AppendNumbers(dst, s.Waiting, oneIf(s.Grouped))
	}
	if s.Measured || len(s.MoreBands) > 0 {
		dst = AppendNumbers(dst, s.BodyBytes, oneIf(s.Measured))
	}
	for i, b := range s.MoreBands {
		if b.Count > 0 {
			dst = AppendNumbers(dst, uint64(i), b.Head, b.Tail, b.Count)
		}
	}
	return dst
}

// Decode reads data into s.
func (s *State) Decode(data []byte) error {
	d := decoder{rest: data}
	*s = State{Next: d.number(), Messages: d.number(), Bytes: d.number(), Delayed: d.number(), RedeliveredBelow: d.number(), ConsumerState: ConsumerState(d.number())}
	for i := range s.Bands {
		s.Bands[i] = Band{Head: d.number(), Tail: d.number(), Count: d.number()}
	}
	if len(d.rest) > 0 {
		s.Waiting, s.Grouped = d.number(), d.number() != 0
	}
	if len(d.rest) > 0 {
		if bytes := d.number(); d.number() != 0 {
			s.BodyBytes, s.Measured = bytes, true
		}
	}
	for len(d.rest) > 0 {
		i, b := d.number(), Band{Head: d.number(), Tail: d.number(), Count: d.number()}
		if i >= MaxBands-Bands || b.Count == 0 {
			return Damaged("a queue's state has a band that it cannot have")
		}
		*s.Band(Bands + int(i)) = b
	}
	return d.err
}

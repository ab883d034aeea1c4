package schema

// A State is what a queue would otherwise have to scan its messages for.
type State struct {
	Next            uint64 // the next sequence number
	Messages, Bytes uint64 // delayed and waiting ones included
	Delayed         uint64
	// Messages numbered below Doubt were there when the node crashed under a
	// consumer, and may have been delivered.
	Doubt      uint64
	Attendance Attendance
	Bands      [Bands]Band

	// Waiting counts the messages behind the first of their groups. Grouped says that
	// every ready message that names a group has joined it.
	Waiting uint64
	Grouped bool

	// If Measured is set, BodyBytes is the size of the bodies of all but the delayed messages.
	Measured  bool
	BodyBytes uint64

	// MoreBands follow Bands, as far as the queue has used them. The empty ones are not stored.
	MoreBands []Band
}

// BandCount returns the number of bands that may have messages.
func (s *State) BandCount() int { return Bands + len(s.MoreBands) }

// Band returns a band, which it adds if need be. The result is valid until the next call.
func (s *State) Band(band int) *Band {
	if band < Bands {
		return &s.Bands[band]
	}
	for s.BandCount() <= band {
		s.MoreBands = append(s.MoreBands, Band{})
	}
	return &s.MoreBands[band-Bands]
}

// Attendance says whether a queue has a consumer.
type Attendance uint64

// The values of Attendance. A queue that is loaded as Attended becomes Crashed,
// until its next consumer comes.
const (
	Unattended Attendance = iota
	Attended
	Crashed
)

// A Band is the messages of one priority that are not delayed. Their numbers are
// in [Head, Tail).
type Band struct{ Head, Tail, Count uint64 }

// Append appends the encoding of s.
func (s *State) Append(dst []byte) []byte {
	dst = AppendNumbers(dst, s.Next, s.Messages, s.Bytes, s.Delayed, s.Doubt, uint64(s.Attendance))
	for _, b := range s.Bands {
		dst = AppendNumbers(dst, b.Head, b.Tail, b.Count)
	}
	// Each further part is there only if it, or a later one, says anything.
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
	*s = State{Next: d.number(), Messages: d.number(), Bytes: d.number(), Delayed: d.number(), Doubt: d.number(), Attendance: Attendance(d.number())}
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

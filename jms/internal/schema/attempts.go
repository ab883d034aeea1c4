package schema

// Attempts is what has happened to a message where it now lies.
type Attempts struct {
	// Deliveries counts all of the message's, those before it moved too.
	Deliveries int
	// Crashes counts the last deliveries in a row that nobody ended: the process
	// of the consumer or of the home died, or their link was lost. A delivery is
	// stored as one of these when it starts, since nobody may be left to say so.
	Crashes int
	// Unreported says that a consumer had the message when its link was lost, and
	// may have started on it before it could say so.
	Unreported bool
}

// Append appends the encoding of a.
func (a Attempts) Append(dst []byte) []byte {
	return AppendNumbers(dst, uint64(a.Deliveries), uint64(a.Crashes), oneIf(a.Unreported))
}

// Decode reads data into a. Format 1 has only the deliveries.
func (a *Attempts) Decode(data []byte) error {
	d := decoder{rest: data}
	*a = Attempts{Deliveries: int(d.number())}
	if len(d.rest) > 0 {
		a.Crashes, a.Unreported = int(d.number()), d.number() != 0
	}
	return d.err
}

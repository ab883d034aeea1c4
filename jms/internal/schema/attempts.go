package schema

// Attempts is the history of the deliveries of a message at its current position.
type Attempts struct {
	// Deliveries counts all the message's deliveries, including those before it last moved.
	Deliveries int
	// Crashes counts the latest consecutive deliveries that were never settled, because the
	// consumer's or the home's process died or their link was lost. A delivery is stored as a
	// crash when it starts, since after a real crash no process may be left to store that.
	Crashes int
	// Unreported says that a consumer held the message when its link was lost. The consumer may
	// have started on the message without being able to report that.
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

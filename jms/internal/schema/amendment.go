package schema

// A Cause is why a message is dead-lettered. Its reason cannot be trusted for that, since
// a consumer may give any.
type Cause uint8

// The causes.
const (
	Rejected Cause = iota
	Expired
	Overflowed
	Exhausted
)

// An Amendment is what dead-lettering and redriving do to an envelope: they set
// two headers and any Route, and take away its expiration.
type Amendment struct {
	DeadReason, DeadOrigin string
	Route                  Route
}

// A Route is where a dead letter has been sent on to. It is zero, or has a Destination.
type Route struct {
	Destination, Key string
	// OneKey takes away the message's further routing keys.
	OneKey bool
	// Deaths is the text of its wire.DeathsProperty.
	Deaths string
}

// flags returns those that a gives its record.
func (a *Amendment) flags() uint64 {
	switch {
	case a.Route.Destination == "":
		return flagAmended
	case a.Route.OneKey:
		return flagAmended | flagRouted | flagOneKey
	}
	return flagAmended | flagRouted
}

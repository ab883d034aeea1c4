package schema

// A Cause is why a message was dead-lettered. The text of the reason cannot tell that reliably,
// since a consumer may give any text.
type Cause uint8

// The causes.
const (
	Rejected Cause = iota
	Expired
	Overflowed
	Exhausted
)

// An Amendment is the change that dead-lettering or redriving makes to an envelope. It sets two
// headers and the Route, if there is one, and removes the expiration.
type Amendment struct {
	DeadReason, DeadOrigin string
	Route                  Route
}

// A Route is the destination and routing key to which a dead letter has been forwarded. It is
// either zero, or has a Destination.
type Route struct {
	Destination, Key string
	// OneKey removes the message's further routing keys.
	OneKey bool
	// Deaths is the text of the message's wire.DeathsProperty.
	Deaths string
}

// flags returns the flags of a record that has the amendment a.
func (a *Amendment) flags() uint64 {
	switch {
	case a.Route.Destination == "":
		return flagAmended
	case a.Route.OneKey:
		return flagAmended | flagRouted | flagOneKey
	}
	return flagAmended | flagRouted
}

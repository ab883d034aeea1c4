package engine

// Kind is a ZeroMQ socket type, spelled as on the wire.
type Kind string

// The socket types.
const (
	Push   Kind = "PUSH"
	Pull   Kind = "PULL"
	Pub    Kind = "PUB"
	Sub    Kind = "SUB"
	XPub   Kind = "XPUB"
	XSub   Kind = "XSUB"
	Req    Kind = "REQ"
	Rep    Kind = "REP"
	Dealer Kind = "DEALER"
	Route  Kind = "ROUTER"
	Pair   Kind = "PAIR"
)

// partners lists the types that each type may talk to.
var partners = map[Kind][]string{
	Push:   {"PULL"},
	Pull:   {"PUSH"},
	Pub:    {"SUB", "XSUB"},
	XPub:   {"SUB", "XSUB"},
	Sub:    {"PUB", "XPUB"},
	XSub:   {"PUB", "XPUB"},
	Req:    {"REP", "ROUTER"},
	Rep:    {"REQ", "DEALER"},
	Dealer: {"REP", "DEALER", "ROUTER"},
	Route:  {"REQ", "DEALER", "ROUTER"},
	Pair:   {"PAIR"},
}

func (k Kind) publishes() bool { return k == Pub || k == XPub }

// onlyAsks reports whether every message that the type sends is useless without an answer.
func (k Kind) onlyAsks() bool { return k == Req }

// hasIdentity reports whether a ROUTER can be this type's peer.
func (k Kind) hasIdentity() bool { return k == Req || k == Dealer || k == Route }

// connectsOnce reports whether, as in libzmq, a second Connect to an endpoint
// does nothing: for these types it would only double or skew the traffic.
func (k Kind) connectsOnce() bool { return k == Dealer || k == Req || k == Pub || k == Sub }

// mayRefuse reports whether the type refuses some peers of the right type. A REP refuses the
// peers whose handshake ends after it has begun to shut down.
func (k Kind) mayRefuse() bool { return k == Route || k == Pair || k == Rep }

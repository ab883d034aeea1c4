package socket

import "fmt"

// Event reports a change in a socket's connections. See [Config.OnEvent].
type Event struct {
	Kind EventKind
	// Peer is never nil. Before a handshake has ended it holds only what is
	// known: the endpoint, and perhaps the address.
	Peer *Peer
	// Err is the cause, for every kind but Connected.
	Err error
}

// EventKind says what an [Event] reports.
type EventKind string

const (
	// Connected means that a handshake has ended and messages can flow.
	Connected EventKind = "connected"
	// Disconnected ends each connection that was Connected. Its cause is
	// [io.EOF] if the peer closed the connection, and [net.ErrClosed] if this
	// socket was told to.
	Disconnected EventKind = "disconnected"
	// Refused means that a connection ended before it could carry messages,
	// by the choice or the fault of either side.
	Refused EventKind = "refused"
	// DialFailed means that an endpoint could not be reached. It will be
	// dialled again.
	DialFailed EventKind = "dial failed"
	// AcceptFailed means that a listener could not take a connection, most
	// often for want of file descriptors.
	AcceptFailed EventKind = "accept failed"
)

// String returns the event as one line, safe to print.
func (e Event) String() string {
	line := fmt.Sprintf("%s: %s", e.Peer.Endpoint, e.Kind)
	if e.Peer.Address != "" && e.Peer.Address != e.Peer.Endpoint {
		line += " " + e.Peer.Address
	}
	if e.Peer.Identity != "" {
		line += fmt.Sprintf(" (identity %q)", e.Peer.Identity)
	}
	if e.Err != nil {
		line += ": " + e.Err.Error()
	}
	return line
}

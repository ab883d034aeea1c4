package socket

// Stats is a snapshot of a socket's counters, all taken at one instant.
type Stats struct {
	// Out and In cover the socket's whole life, departed peers included.
	Out, In Flow
	// HandlerFailures counts the requests for which a handler of Serve
	// returned an error, panicked, or made too large a reply. An error that
	// Handle or HandleMessage sends to the caller is a reply, and not counted.
	HandlerFailures uint64
	// Peers has the connected peers, oldest first.
	Peers []PeerStats
}

// PeerStats is the part of a socket's [Stats] that concerns one connection.
type PeerStats struct {
	Peer    *Peer
	Out, In Flow
	// Subscriptions is the number of prefixes that a PUB or XPUB sends to the peer.
	Subscriptions int
}

// Flow counts the messages of one direction. At every instant,
//
//	Accepted == Delivered + Queued + Dropped.Total()
//
// A published message counts once for each subscriber, or once, as dropped, if
// it has none.
type Flow struct {
	// Accepted counts the messages taken from Send, or from a connection.
	Accepted uint64
	// Delivered counts the messages written whole to a connection, or handed to the
	// application. A written message can still be lost with its connection.
	Delivered uint64
	// DeliveredBytes is the size of those messages, including the header of 2 or 9 bytes on
	// each frame.
	DeliveredBytes uint64
	// Queued and QueuedBytes measure the messages that are waiting, including those of a write
	// in progress. A publisher's subscribers share one copy of each message, so its
	// QueuedBytes can be far more than the memory in use.
	Queued, QueuedBytes uint64
	// Dropped counts the rest.
	Dropped Drops
}

// Drops counts discarded messages by reason.
type Drops struct {
	// Full counts the messages that the Overflow policy dropped from a full queue.
	Full uint64
	// Replaced counts the messages that a later one of the same topic replaced, under
	// KeepLatest or in a feed.
	Replaced uint64
	// NoPeer counts the messages that nobody had subscribed to, and the replies and proxied
	// messages whose peer had gone.
	NoPeer uint64
	// Disconnected counts the messages that were queued for a peer that left, and could go to
	// no other peer.
	Disconnected uint64
	// Partial counts the messages in the middle of which a connection ended.
	Partial uint64
	// OverLimit counts the messages that exceeded a limit of the Config.
	OverLimit uint64
	// Unwanted counts late replies, abandoned or malformed requests, messages of a topic that
	// is not subscribed to, and messages sent to a socket that does not receive.
	Unwanted uint64
	// Closed counts the messages that the socket held when it closed.
	Closed uint64
}

// Total returns the number of messages dropped for any reason.
func (d Drops) Total() uint64 {
	return d.Full + d.Replaced + d.NoPeer + d.Disconnected + d.Partial + d.OverLimit + d.Unwanted + d.Closed
}

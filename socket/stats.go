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
	// Subscriptions is the number of prefixes that a PUB or XPUB sends it.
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
	// Delivered counts those written whole to a connection, or handed to the
	// application. A written message can still be lost with its connection.
	Delivered uint64
	// DeliveredBytes is their size, with the 2 or 9 bytes that head each frame.
	DeliveredBytes uint64
	// Queued and QueuedBytes measure the messages that are waiting, with those
	// of a write in progress.
	Queued, QueuedBytes uint64
	// Dropped counts the rest.
	Dropped Drops
}

// Drops counts discarded messages by reason.
type Drops struct {
	// Full: the queue was full, and the Overflow policy drops.
	Full uint64
	// Replaced: a later message of the same topic came, under KeepLatest.
	Replaced uint64
	// NoPeer: nobody had subscribed to it, or the peer that a reply or a
	// proxied message was for had gone.
	NoPeer uint64
	// Disconnected: it was queued for a peer that left, and could go to no other.
	Disconnected uint64
	// Partial: the connection ended in the middle of it.
	Partial uint64
	// OverLimit: it passed a limit of the Config.
	OverLimit uint64
	// Unwanted: it was a late reply, an abandoned or malformed request, of a
	// topic not subscribed to, or sent to a socket that does not receive.
	Unwanted uint64
	// Closed: the socket closed while it held the message.
	Closed uint64
}

// Total returns the number of messages dropped for any reason.
func (d Drops) Total() uint64 {
	return d.Full + d.Replaced + d.NoPeer + d.Disconnected + d.Partial + d.OverLimit + d.Unwanted + d.Closed
}

package jms

import "github.com/skeinmq/skein/jms/internal/wire"

// An Action is something that a peer may be allowed to do.
type Action string

// The actions.
const (
	// ActionSend is sending to a destination.
	ActionSend = Action(wire.MaySend)
	// ActionConsume is consuming, browsing, subscribing and unsubscribing.
	ActionConsume = Action(wire.MayConsume)
	// ActionHost is being a home of a destination in this node's eyes: one that
	// it sends to and consumes from.
	ActionHost = Action(wire.MayHost)
	// ActionDeclare is declaring, changing and deleting a destination.
	// A binding, a DeadLetters, a DeadLetterExchange and an Alternate need it for both
	// their ends, and ActionConsume for the one that the messages come from.
	ActionDeclare = Action(wire.MayDeclare)
	// ActionAdminister is purging or redriving a queue and, with no destination,
	// listing resources, reading statistics and releasing the outbox.
	ActionAdminister = Action(wire.MayAdminister)
)

// An Access is what a peer asks to do.
type Access struct {
	Action Action
	// Destination has the wildcards that the peer gave: one who may consume
	// "topic:#" reads every topic.
	Destination Destination

	// User is whom the peer was authenticated as. It is empty on a link that
	// this node dialled, where Endpoint tells who is at the other end.
	User string
	// Key is the CURVE public key of a peer that dialled this node, in Z85. User is
	// the same, unless the key has a name.
	Key string
	// Node is the id that the peer gave, and Address is where it is.
	Node, Address string
	// Endpoint is what this node dialled, or empty if the peer did.
	Endpoint string
}

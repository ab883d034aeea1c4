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
	// ActionHost is acting as a home of a destination for this node. This node then sends that
	// destination's messages to the peer, and consumes them from it.
	ActionHost = Action(wire.MayHost)
	// ActionDeclare is declaring, changing and deleting a destination. A binding, a DeadLetters, a
	// DeadLetterExchange and an Alternate each connect two destinations. They need ActionDeclare
	// for both, and ActionConsume for the destination that the messages come from.
	ActionDeclare = Action(wire.MayDeclare)
	// ActionAdminister is purging or redriving a queue. With no destination, it is listing
	// resources, reading statistics and releasing the outbox.
	ActionAdminister = Action(wire.MayAdminister)
)

// An Access is what a peer asks to do.
type Access struct {
	Action Action
	// Destination includes any wildcards that the peer gave. A peer that may consume "topic:#" can
	// read every topic.
	Destination Destination

	// User is the name under which the peer was authenticated. It is empty on a link that this node
	// dialled; Endpoint then identifies the peer.
	User string
	// Key is the CURVE public key of a peer that dialled this node, in Z85. User has the same text,
	// unless the key has a name.
	Key string
	// Node is the id that the peer gave, and Address is the peer's network address.
	Node, Address string
	// Endpoint is the endpoint that this node dialled. It is empty if the peer dialled.
	Endpoint string
}

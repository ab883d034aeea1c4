package schema

import "github.com/skeinmq/skein/jms/internal/wire"

// A Batch lists the messages of a queue that have been sent out to be moved, and that their
// target may have stored.
type Batch struct {
	Queue string `msgpack:"queue"`
	// ID is the name under which the target remembers how many of the messages it stored.
	ID   string `msgpack:"id"`
	Home string `msgpack:"home"`
	To   string `msgpack:"to"`
	// Drain says that the node made the batch itself, while it was draining.
	Drain    bool       `msgpack:"drain,omitempty"`
	Messages []Location `msgpack:"messages"`
}

// A Location is where a message lies in its queue. Due is set while the message is delayed.
type Location struct {
	Position Position    `msgpack:"position"`
	Due      wire.Millis `msgpack:"due,omitempty"`
}

// A Drain is a stored part of the state of a drain. One Drain, with Moved, is stored for as
// long as the node drains. Another, with Successors, is stored under the name of each queue
// that has been given a successor.
type Drain struct {
	// Moved counts the messages that have been handed over.
	Moved int64 `msgpack:"moved,omitempty"`
	Successors
}

// Successors says which homes take over from a node that is draining.
type Successors struct {
	// Queues has, by the queue's name, the one home that gets the messages of each queue which
	// is ordered or has a dedup window.
	Queues map[string]string `msgpack:"queues,omitempty"`
	// Partitions has, by destination, the home that gets the node's partitions.
	Partitions map[string]string `msgpack:"partitions,omitempty"`
}

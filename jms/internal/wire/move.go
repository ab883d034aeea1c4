package wire

// A MoveOp has the fields of a MoveOut and a MoveIn, and of a MoveOut's reply.
type MoveOp struct {
	// ID is chosen at random by the node that carries out a move.
	ID string `msgpack:"id,omitempty"`
	// Home and To are the node and the queue that the messages go to.
	Home string `msgpack:"home,omitempty"`
	To   string `msgpack:"to,omitempty"`
	// Drain says that the request comes from a draining node, to its own home.
	Drain bool `msgpack:"drain,omitempty"`

	// Topic is set if To is a subscription's queue. The rights to that queue are those to its
	// topic.
	Topic string `msgpack:"topic,omitempty"`
	// Durable refuses a target that keeps its messages in memory. The source applies it only
	// if its own queue is durable, and says in its reply whether it did.
	Durable bool `msgpack:"durable,omitempty"`
	// SetsUser is Greeting.SetsUser of the node that the messages come from.
	SetsUser bool `msgpack:"sets_user,omitempty"`
	// Forget names an earlier batch that the source will not ask about again.
	Forget string `msgpack:"forget,omitempty"`
	// Messages describes the payload at each index.
	Messages []Moved `msgpack:"messages,omitempty"`
	// IDs are for the dedup window of a MoveIn's destination. A MoveIn with IDs carries no
	// batch of messages.
	IDs []StoredIDs `msgpack:"ids,omitempty"`
	// Binding is the ID of a binding. A MoveIn that sets it asks whether the destination has
	// that binding.
	Binding string `msgpack:"binding,omitempty"`
	// Refusal, in a reply, says why the target stored only the reply's Count of messages.
	Refusal *Error `msgpack:"refusal,omitempty"`
}

// Moved is what a queue knows of a message beyond its envelope.
type Moved struct {
	// Arrived and Deliveries are zero if the message starts afresh in its new queue.
	Arrived     Millis `msgpack:"arrived,omitempty"`
	Deliveries  int    `msgpack:"deliveries,omitempty"`
	Redelivered bool   `msgpack:"redelivered,omitempty"`
	Due         Millis `msgpack:"due,omitempty"`
	Expires     Millis `msgpack:"expires,omitempty"`
	// Origin is the name of the queue that a dead letter goes back to.
	Origin string `msgpack:"origin,omitempty"`
}

// StoredIDs has the digests, end to end, of the ids that a dedup window took at one time.
type StoredIDs struct {
	At      Millis `msgpack:"at"`
	Digests []byte `msgpack:"digests"`
}

// MaxDrainEntries bounds each list of a DrainStatus.
const MaxDrainEntries = 100

// DrainStatus is the reply to a Drain. jms.DrainStatus explains the fields.
type DrainStatus struct {
	Done     bool           `msgpack:"done,omitempty"`
	Moved    int64          `msgpack:"moved,omitempty"`
	Left     int64          `msgpack:"left,omitempty"`
	Pending  []DrainPending `msgpack:"waiting,omitempty"`
	Warnings []string       `msgpack:"warnings,omitempty"`
}

// A DrainPending is something that a drain is not done with.
type DrainPending struct {
	Destination string `msgpack:"destination"`
	Messages    int64  `msgpack:"messages,omitempty"`
	Reason      string `msgpack:"reason,omitempty"`
}

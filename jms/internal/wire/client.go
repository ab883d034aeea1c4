package wire

// A Client is a program that a listener, such as AMQP's, has let in to a node.
type Client struct {
	User    string `msgpack:"user,omitempty"`
	Address string `msgpack:"address,omitempty"`
	// Session is its node's id, a slash, and a number that no other client there has had.
	Session string `msgpack:"session"`
	// AMQP has its messages routed as in that protocol. A routing key counts exactly as it
	// is, and so do those in KeysProperty. A message that has expired as it arrives goes to
	// a consumer that is ready for it. A commit leaves out the messages that no queue takes.
	AMQP bool `msgpack:"amqp,omitempty"`
}

// ForAMQP reports whether op acts for an AMQP client.
func (op *Op) ForAMQP() bool { return op.Client != nil && op.Client.AMQP }

// Terms are the conditions of an attach or a delete.
type Terms struct {
	// Exclusive makes the consumer its queue's only one.
	Exclusive bool `msgpack:"exclusive,omitempty"`
	// Priority has the consumer served before those with a lower one, while it has credit.
	Priority int `msgpack:"priority,omitempty"`
	// Passive keeps it from counting as one of its queue's consumers. It has a Create fail
	// where that would make something.
	Passive bool `msgpack:"passive,omitempty"`

	// IfUnused spares a queue that has consumers, or an exchange that has bindings.
	// IfEmpty spares a queue that has messages ready.
	IfUnused bool `msgpack:"if_unused,omitempty"`
	IfEmpty  bool `msgpack:"if_empty,omitempty"`
}

// A Description has a queue or an exchange. Its Storage is where the home keeps it.
type Description struct {
	Queue    Queue    `msgpack:"queue"`
	Exchange Exchange `msgpack:"exchange"`
	// Ready counts the queue's messages that a consumer could have now.
	Ready     int64 `msgpack:"ready,omitempty"`
	Consumers int   `msgpack:"consumers,omitempty"`
	// Created says that a Create has just made it, and Replicated that its home is a replica set.
	Created    bool `msgpack:"created,omitempty"`
	Replicated bool `msgpack:"replicated,omitempty"`
}

// AllowsUse returns nil if g allows a destination to be consumed from, sent to or declared.
func (g Guard) AllowsUse(destination string) error {
	err := g(MayConsume, destination)
	if err == nil || g(MaySend, destination) == nil || g(MayDeclare, destination) == nil {
		return nil
	}
	return err
}

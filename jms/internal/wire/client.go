package wire

// A Client is a program that has connected to one of a node's listeners, such as the AMQP
// listener.
type Client struct {
	User    string `msgpack:"user,omitempty"`
	Address string `msgpack:"address,omitempty"`
	// Session is the id of the client's node, a slash, and a number that no other client of
	// that node has had.
	Session string `msgpack:"session"`
	// AMQP says that the client's messages are routed by AMQP's rules. A routing key is not
	// cleaned, and neither are the keys in KeysProperty. A message that has expired on arrival
	// still goes to a consumer that is ready for it. A commit leaves out the messages that no
	// queue takes.
	AMQP bool `msgpack:"amqp,omitempty"`
}

// ForAMQP reports whether op acts for an AMQP client.
func (op *Op) ForAMQP() bool { return op.Client != nil && op.Client.AMQP }

// Terms are the conditions of an attach or a delete.
type Terms struct {
	// Exclusive makes the consumer the only consumer of its queue.
	Exclusive bool `msgpack:"exclusive,omitempty"`
	// Priority orders a queue's consumers: while a consumer has credit, it is served before
	// those with a lower priority.
	Priority int `msgpack:"priority,omitempty"`
	// Passive keeps the consumer from counting as one of its queue's consumers. In a Create,
	// it makes the operation fail where it would have created something.
	Passive bool `msgpack:"passive,omitempty"`

	// IfUnused spares a queue that has consumers, or an exchange that has bindings.
	// IfEmpty spares a queue that has messages ready.
	IfUnused bool `msgpack:"if_unused,omitempty"`
	IfEmpty  bool `msgpack:"if_empty,omitempty"`
}

// A Description describes one queue or one exchange. The Storage field of either says where
// the home really keeps it.
type Description struct {
	Queue    Queue    `msgpack:"queue"`
	Exchange Exchange `msgpack:"exchange"`
	// Ready counts the queue's messages that a consumer could have now.
	Ready     int64 `msgpack:"ready,omitempty"`
	Consumers int   `msgpack:"consumers,omitempty"`
	// Created says that a Create has just made the queue or exchange. Replicated says that its
	// home is a replica set.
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

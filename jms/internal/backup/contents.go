package backup

import (
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// messageCost is about what a message adds to a file beside its envelope: two keys and a record.
const messageCost = 56

// Contents is what a Reader has found in a file so far.
type Contents struct {
	Description
	// Queues includes the queues of subscriptions and of the outbox. Queues, Messages and
	// ExpectedSize are complete before the first message is read.
	Queues, Messages int64
	// Size is how many bytes have been read. ExpectedSize is the approximate size of the whole
	// file.
	Size, ExpectedSize int64
	// HasPurged says that the store had yet to erase some messages of a purge or a deletion.
	HasPurged bool

	identified bool // a record has had the node's id
}

// isCounted reports whether count needs the values of a kind.
func isCounted(kind schema.Kind) bool { return kind == schema.StateKeys || kind == schema.IdentityKey }

func (c *Contents) count(kind schema.Kind, value []byte) error {
	switch kind {
	case schema.QueueKeys:
		c.Queues++
	case schema.TrashKeys:
		c.HasPurged = true
	case schema.StateKeys:
		var state schema.State
		if state.Decode(value) != nil {
			return damaged("the state of a queue cannot be read")
		}
		c.Messages += int64(state.Messages)
		c.ExpectedSize += int64(state.Bytes + messageCost*state.Messages)
	case schema.IdentityKey:
		c.identified = string(value) == c.Node
	}
	return nil
}

// destinationOf takes the stored definition of a queue. It returns the destination that a user
// must be allowed to consume from, in order to see that queue's messages.
func destinationOf(definition []byte) (string, error) {
	def, err := schema.DecodeObject[schema.Definition](definition)
	switch {
	case err != nil:
		return "", err
	case def.For != "":
		return def.For, nil
	case def.Subscription != nil:
		return wire.TopicPrefix + def.Subscription.Topic, nil
	}
	return wire.QueuePrefix + def.Name, nil
}

package session

import (
	"context"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// HomeWait is how long an AMQP client's request waits for a home, such as a replica set with no
// leader. A message that has already been queued waits for as long as it takes.
const HomeWait = 30 * time.Second

// Config says who a remote client is.
type Config struct {
	// User and Address are what the node's Authorize and Intercept see.
	User, Address string
	// AMQP is as in [wire.Client]. Such a client's sends also wait for a full disk, as they
	// do for a full queue, and its consumers end with their queues.
	AMQP bool

	_ struct{} // keeps a struct type from outside the module from being assignable to Config
}

// A Session acts for one remote client, within that client's rights. It is safe for use by many
// goroutines. A destination is written as package jms writes it, such as "queue:orders".
//
// Below, the "own home" is the node's own home or, if the node is a replica, its replica set. A
// "clean" destination is one in the canonical form that wire.Clean returns.
type Session interface {
	// Allow returns nil if the client may act on a clean destination. Anyone may send to
	// a temporary destination, and only the session that made it may do anything else.
	Allow(action wire.Action, destination string) error
	// Reaches reports whether a clean destination has a home that is linked, or a replica set that
	// is expected to be linked again.
	Reaches(destination string) bool

	// Send queues m for its Destination, and does not keep m. It fails at once with a NotFound or
	// an ErrHomeAway unless the session reaches the destination, and waits only while too many
	// sends are unconfirmed. For an AMQP client, a replica asks its replica set before it returns a
	// NotFound.
	//
	// The refusal of one message does not hold up the next. Messages for the own home keep their
	// order. m is persistent only if it says so. If its Redelivered header is set, it is stored
	// even if it is a repeat.
	Send(ctx context.Context, m *codec.Message) (Receipt, error)
	// Blocked returns why sends are waiting for room, or nil, and a channel that is closed
	// when that may have changed.
	Blocked() (cause error, changed <-chan struct{})

	// Consume returns a consumer, once a home has accepted it. It waits for a home to be linked. A
	// session that has MaxConsumers gives a Full error.
	Consume(ctx context.Context, from string, cfg ConsumerConfig) (Consumer, error)
	// NewWindow returns a window, with no limit, for several consumers to share.
	NewWindow() Window
	// Get takes a queue's next message, without being one of its consumers.
	Get(ctx context.Context, queue string) (Got, error)
	// Settle ends some deliveries, and waits for nothing. It skips deliveries that have ended
	// already.
	Settle(s Settlement)
	// SettleAndConfirm is Settle with a receipt, which is done once the homes have synced.
	// It has a Stale error if some delivery was over.
	SettleAndConfirm(s Settlement) Receipt
	// Commit stores some messages, as Send would, and acknowledges some deliveries, all in one
	// write at one home. It returns what became of each message. After an error the deliveries have
	// ended too, and their messages are delivered again.
	Commit(ctx context.Context, sends []*codec.Message, acks []uint64) ([]Outcome, error)

	// Describe returns the definition of a queue or an exchange, from the own home or else from a
	// linked home. It needs the right to send to the destination, to consume from it or to declare
	// it, and counts as a use of a queue. Another session's queue gives a Locked error, here and in
	// the methods below.
	Describe(ctx context.Context, destination string) (Description, error)
	// Create declares at the own home the resources in r that do not exist, and changes nothing
	// that does exist. It returns the present definition of r's first queue, or else of its first
	// exchange. A queue whose Session is set becomes this session's own, and is declared as
	// transient. An alternate exchange need not exist. A binding with a missing end gives a
	// NotFound. If all the bindings exist already, Create needs only the rights that Describe
	// needs.
	Create(ctx context.Context, r *wire.Resources) (Description, error)
	// Provide is like Create, but ignores the client's rights. It is for the resources that a
	// protocol promises to have.
	Provide(ctx context.Context, r *wire.Resources) error
	// Unbind removes a binding at the own home.
	Unbind(ctx context.Context, b wire.Binding) error
	// Purge deletes the messages that no consumer holds, and returns how many. It needs the right
	// to administer the queue, or to declare it.
	Purge(ctx context.Context, queue string) (int64, error)
	// Delete deletes a destination, and returns how many messages it had ready. Terms that
	// are not met give an InUse.
	Delete(ctx context.Context, destination string, terms wire.Terms) (int64, error)
	// Temporary makes a temporary queue or topic at this node, whatever the client's rights.
	// Its prefix is wire.QueuePrefix or wire.TopicPrefix, and def needs no name.
	Temporary(prefix string, def wire.Queue) (destination string, _ error)

	// Close abandons the sends that no home has yet. It cancels the consumers, gives back their
	// unsettled messages, and deletes the session's own destinations. It waits up to a second for
	// the homes to do that.
	Close()
}

// A Receipt is the outcome of a send or a settlement, once there is one.
type Receipt interface {
	Done() <-chan struct{}
	// Wait, ID and Repeat are as for a jms.Receipt.
	Wait(ctx context.Context) error
	ID() string
	Repeat() bool
}

// An Outcome is what became of one message of a commit.
type Outcome struct {
	ID     string
	Repeat bool
	// Unrouted says that no queue took the message. That fails the commit, except for an AMQP
	// client.
	Unrouted bool
}

// A Description has a queue or an exchange.
type Description struct {
	wire.Description
	// Elsewhere says that the own home lacks the destination, and a linked home has it.
	Elsewhere bool
}

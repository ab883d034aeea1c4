package jms

import (
	"errors"
	"fmt"

	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// The classes of refusal, for [errors.Is]. A call that was refused changed
// nothing. A call on something that is closed returns [net.ErrClosed].
var (
	// ErrInvalid means that a name, a setting or a message cannot be used.
	ErrInvalid error = wire.Invalid
	// ErrNotFound means that no linked node has the destination.
	ErrNotFound error = wire.NotFound
	// ErrDenied means that a home's Authorize said no.
	ErrDenied error = wire.Denied
	// ErrInUse means that another consumer, or another definition, is in the way.
	ErrInUse error = wire.InUse
	// ErrStale means that a delivery is over, and its message may go to another consumer.
	ErrStale error = wire.Stale
	// ErrFull means that the context ended while the destination had no room.
	ErrFull error = wire.Full
	// ErrOverflow means that a queue is at its MaxLength, and rejects new messages.
	ErrOverflow error = wire.Overflowed
	// ErrDiskFull means that a home's disk is too full for more messages.
	ErrDiskFull error = wire.DiskFull
	// ErrUnroutable means that no binding of an exchange takes the message.
	ErrUnroutable error = wire.Unroutable
	// ErrIntercepted means that a home's Intercept said no.
	ErrIntercepted error = wire.Rejected
	// ErrNoLeader means that the context ended while a replica set had no leader, as when only a
	// minority of its replicas can reach each other. The error's text says why.
	ErrNoLeader error = wire.NoLeader
	// ErrSpansHomes means that no single home can commit the whole transaction.
	ErrSpansHomes = errors.New("the transaction spans homes")
)

var (
	// ErrOutcomeUnknown means that a home was asked and did not answer. It may have acted, or may
	// still act.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrRolledBack means that a transaction was not committed, so none of its messages was stored.
	ErrRolledBack = errors.New("rolled back")
	// ErrEmpty is what TryReceive returns in place of waiting for a message.
	ErrEmpty = errors.New("no message is waiting")
)

// These errors say why a directory cannot be opened, or why a node has stopped.
var (
	// ErrLocked means that another node has the directory open.
	ErrLocked = store.ErrLocked
	// ErrDamaged means that something that was stored is missing or has changed.
	ErrDamaged = store.ErrDamaged
	// ErrNewerFormat means that a later version of Skein wrote the directory.
	ErrNewerFormat = store.ErrNewerFormat
)

func linkLost(node string) error {
	return fmt.Errorf("%w: the link to node %s was lost", ErrOutcomeUnknown, node)
}

package feed

import (
	"fmt"

	"github.com/skeinmq/skein/internal/lastvalue"
)

// An Update is one step in keeping a copy of a publisher's topics. Apply each [Set] and
// [Deleted] to the copy. From a [Synced] until the next [Gap] or Subscribe, the copy goes
// through just the states that the publisher did, in the same order.
type Update[T any] struct {
	Kind Kind
	// Topic is that of a Set or a Deleted.
	Topic string
	// Value is that of a Set.
	Value T
	// Missed is how many of the topic's updates were left out just before this one. It is
	// exact for a subscriber that is behind. After a lost connection it is a lower bound.
	Missed uint64
	// Cause is that of a Gap. It is [ErrBehind], [ErrDisconnected] or [ErrRestarted], as
	// errors.Is finds.
	Cause error
}

// Kind says what an [Update] is. A later release may add kinds, so ignore any other.
type Kind uint8

// The kinds of Update.
const (
	// Set gives a topic its current value.
	Set = Kind(lastvalue.Set)
	// Deleted says that a topic has no value any more.
	Deleted = Kind(lastvalue.Deleted)
	// Gap says that updates may be missed from here on, so that the copy may be stale.
	// The subscriber catches up by itself, and a Synced then follows.
	Gap = Kind(lastvalue.Gap)
	// Synced says that the copy is complete: it has what the publisher had, of every
	// prefix, when it sent this.
	Synced = Kind(lastvalue.Synced)
)

// String returns the kind's name, in lower case.
func (k Kind) String() string {
	switch k {
	case Set:
		return "set"
	case Deleted:
		return "deleted"
	case Gap:
		return "gap"
	case Synced:
		return "synced"
	}
	return fmt.Sprintf("Kind(%d)", uint8(k))
}

// The causes of a [Gap].
var (
	// ErrBehind means that the publisher's queue for this subscriber is full, or that
	// MaxLag is reached. Until there is room for all, the publisher sends only the last
	// value of each topic.
	ErrBehind = lastvalue.ErrBehind
	// ErrDisconnected means that the connection has ended. The cause has the reason too.
	ErrDisconnected = lastvalue.ErrDisconnected
	// ErrRestarted means that a new connection has found another publisher than the last
	// one did. Each of its topics comes as a Set, and each that it lacks as a Deleted.
	ErrRestarted = lastvalue.ErrRestarted
)

// A ValueError is the error of a [Set] whose value does not decode.
type ValueError struct {
	// Topic and Missed are as in an Update.
	Topic  string
	Missed uint64
	// Envelope is the update as it came, so that it is not lost.
	Envelope []byte
	// Err says what is wrong with it.
	Err error
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("bad value for the topic %.100q: %v", e.Topic, e.Err)
}

// Unwrap returns e.Err.
func (e *ValueError) Unwrap() error { return e.Err }

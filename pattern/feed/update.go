package feed

import (
	"fmt"

	"github.com/skeinmq/skein/internal/lastvalue"
)

// An Update is one step in keeping a copy of a publisher's topics. Apply each [Set] and
// [Deleted] to the copy. From a [Synced] until the next [Gap] or call of Subscribe, the copy
// goes through exactly the states that the publisher went through, in the same order.
type Update[T any] struct {
	Kind Kind
	// Topic is the topic of a Set or a Deleted.
	Topic string
	// Value is the new value in a Set.
	Value T
	// Missed is how many of the topic's updates were left out just before this one. It is
	// exact for a subscriber that is behind. After a lost connection it is a lower bound.
	Missed uint64
	// Cause is the reason for a Gap. Test it with errors.Is for [ErrBehind], [ErrDisconnected]
	// or [ErrRestarted].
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
	// Synced says that the copy is complete. For every subscribed prefix, the copy has what
	// the publisher had when it sent the Synced.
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
	// ErrBehind means that the publisher's queue for this subscriber is full, or that MaxLag
	// is reached. Until the subscriber has caught up, the publisher sends only the last value
	// of each topic.
	ErrBehind = lastvalue.ErrBehind
	// ErrDisconnected means that the connection has ended. The Gap's Cause also wraps the
	// reason.
	ErrDisconnected = lastvalue.ErrDisconnected
	// ErrRestarted means that a new connection has reached a restarted or different publisher.
	// Each topic of that publisher comes as a Set, and each old topic that it lacks comes as a
	// Deleted.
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

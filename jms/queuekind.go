package jms

import "github.com/skeinmq/skein/jms/internal/wire"

// A QueueKind says what a queue is for. The names of all but a KindQueue start with "~".
type QueueKind string

// The kinds of queue.
const (
	// KindQueue has a name that a user chose.
	KindQueue = QueueKind(wire.KindQueue)
	// KindDurable is a durable subscription, shared or not: ~durable/CLIENT/NAME.
	KindDurable = QueueKind(wire.KindDurable)
	// KindShared is a shared subscription that ends with its last consumer: ~shared/CLIENT/NAME.
	KindShared = QueueKind(wire.KindShared)
	// KindPrivate is one consumer's own subscription: ~private/NODE/NUMBER.
	KindPrivate = QueueKind(wire.KindPrivate)
	// KindTemporary is a temporary queue, such as for replies: ~tmp.HOME.OWNER.UNIQUE.
	KindTemporary = QueueKind(wire.KindTemporary)
	// KindOutbox has posted messages that any home may take: ~outbox/DESTINATION.
	KindOutbox = QueueKind(wire.KindOutbox)
	// KindLane has posted messages that are bound to one home: ~lane/HOME/DESTINATION.
	KindLane = QueueKind(wire.KindLane)
)

// Kind says what the queue is for.
func (q QueueStats) Kind() QueueKind { return QueueKind(wire.KindOf(q.Name)) }

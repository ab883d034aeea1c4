// Package home is the side of a node that stores messages. It owns the node's queues, topics,
// subscriptions and exchanges, the leases of its consumers, and its outbox. It is driven by the
// operations of the link protocol, which the node's own client sends too.
//
// # Turns
//
// One lock guards everything, and all work is done in turns. A turn is one step of the home: it
// takes the lock, acts on the operations of one read from a link (or on an alarm), and commits
// all that it wrote as one atomic write. Nothing else writes to the store, so a crash keeps
// each turn whole or not at all. A turn's answers leave only after its commit. They leave in
// order and, if they promise that something is on disk, only after a sync. See turn.go and
// syncqueue.go.
//
// # Types
//
//   - A buffer holds messages, within limits.
//   - A queue is a buffer that consumers empty. It has a dispatcher for each selector, which
//     gives each message to a consumer under a lease.
//   - A subscription is a queue that a topic fills.
//   - An outboxQueue is a buffer that is emptied into other homes. A lane is the part of an
//     outboxQueue that is bound to one home.
//   - A [Peer] is the home's side of one link, and a sendStream is a peer's numbered run of
//     sends.
//
// Of Skein the package imports only codec, codec/selector, internal/wellknown and its sibling
// packages.
package home

// Package home is the side of a node that holds messages: its queues, topics
// and subscriptions, the leases of its consumers, and its outbox. It is driven
// by the operations of the link protocol, the node's own included.
//
// One lock guards it all. Work is done in turns. A turn collects its writes,
// commits them as one, and only then lets its answers go: in order, and after a
// sync if they promise one. Nothing else writes to the store, so a crash keeps
// each turn whole or not at all.
//
// A buffer holds messages, within limits. A queue is a buffer that consumers
// empty, and a subscription is a queue that a topic fills. An outboxQueue is a
// buffer that is emptied into other homes, through lanes.
//
// Of Skein it imports codec, and its sibling packages.
package home

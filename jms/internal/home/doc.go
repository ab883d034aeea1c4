// Package home is the side of a node that holds messages: its queues, topics
// and subscriptions, the leases of its consumers, and its outbox. It is driven
// by the operations of the link protocol, the node's own included.
//
// One lock guards it all. Work is done in turns: a turn collects its writes,
// applies them, and only then lets its answers go, in order, and after a sync
// if they promise one. No message is kept in memory outside the store.
//
// Of Skein it imports codec, and its sibling packages.
package home

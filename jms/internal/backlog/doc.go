// Package backlog keeps the messages of queues in a store. It owns their order within each
// priority and each message group, their delays and expiries, and how often each was delivered.
//
// The package has no clock, lock or goroutine, and knows nothing of consumers or links. It
// reads and writes through a [store.Txn], and reports its failures there too. So a test can
// drive it one step at a time. Apart from two small caches, memory holds only the messages that
// are being worked on.
//
// Of Skein it imports only codec, and the packages schema, store and wire.
package backlog

// Package replica keeps one home's store on several machines, with Raft. Each machine runs one
// replica, and together they are a replica set. The package replicates the store's writes, and
// knows nothing of what they mean.
//
// Each replica has a log, and a copy of the store to which it applies the committed entries.
// The leader lends the home a [Term], which is a store whose Apply proposes a write, and whose
// Sync waits until a majority has synced that write.
//
// A [Replica] runs one instance at a time, and an instance lasts from one opening of the
// replica's files until they are closed. One lock guards an instance, Raft included. An
// instance's methods are called with that lock held, unless they take it themselves or say
// otherwise. A goroutine that has something for Raft takes the lock and steps Raft. Raft reads
// the log under the lock, but its writes go to two goroutines: the appender writes the log,
// and the applier writes the copy.
//
// Raft relies on a replica never forgetting what it has stored. So a replica that has lost any
// of its files starts again as a new replica. It is blank, which means that it has no copy,
// and it has a new Raft id, and no vote until it has caught up.
//
// Of Skein it imports codec, socket, transport, grace, replicaset, and its sibling packages.
package replica

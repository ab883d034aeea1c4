// Package dedup remembers the ids of the messages that a destination has stored.
//
// Ids arrive in random order, which would make every read and every compaction of a sorted
// store expensive. So the store has only a log of the ids' digests, in order of arrival. The
// log grows at one end and expires at the other. Memory has an index of the log, which takes
// about five bytes for each id and is rebuilt when the log is loaded. The store is read only to
// confirm what the index has found.
//
// Like backlog, the package has no clock, lock or goroutine, and reads and writes through a
// [store.Txn]. Of Skein it imports only the packages schema, store and wire.
package dedup

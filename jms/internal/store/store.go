// Package store keeps a node's records as ordered keys and values: on disk in
// Pebble, or in memory. It knows nothing of what they mean, and of Skein's
// packages imports only descriptor.
package store

import "errors"

// A Store is safe for use by many goroutines. Its user reads and writes through
// a [Txn].
//
// Once a write or a sync has failed, or damage has been found, every later call
// fails with that cause. Nothing here panics or ends the process.
type Store interface {
	// NewReader returns a Reader of the batches that have been applied. Close
	// waits for it to be closed.
	NewReader() (Reader, error)

	// Snapshot returns all the batches that have been applied, once those are synced. It
	// does not hold up Apply. A store in memory has none to give.
	Snapshot() (*Snapshot, error)

	// Apply makes all the changes of b, in order and as one, and empties b.
	// They show at once, and do not wait for the disk. A crash keeps a prefix
	// of the batches, with at least those that were synced.
	Apply(b *Batch) error

	// Sync returns once every batch that was applied before it began would
	// survive a power failure. It does not hold up Apply.
	Sync() error

	// Room returns how much more can be stored. It is cheap.
	Room() Room

	// Usage describes the disk, for an operator. It does not wait for a write or a sync.
	Usage() Usage

	// Close syncs, and releases everything.
	Close() error
}

// Room is how many more bytes a store can take. New and Draining are negative once
// too little of the disk is free.
type Room struct {
	// New leaves the margin that it takes to drain the queues.
	New int64
	// Draining is for what helps to drain them, and may use a part of the margin.
	Draining int64
	// Spare may be added in all, however full the disk is.
	Spare int64
}

// A Reader is for one goroutine, and must be closed before that applies a batch.
type Reader interface {
	// Get returns a key's value, which is valid until the next Get. It is
	// quickest for keys in ascending order.
	Get(key []byte) (value []byte, found bool, err error)

	// Scan yields the keys in [from, to) in order, until yield returns false.
	// Key and value are valid only during the call, which may Get and Scan.
	Scan(from, to []byte, yield func(key, value []byte) bool) error

	Close() error
}

// BulkKinds are the first bytes, in order, of the keys that there are most of.
// A store is quickest if those are added in ascending order. The values of the
// first two kinds are indexes, which are small and stay with their keys.
const BulkKinds = "uvwyz"

// ScatteredKind is the one of BulkKinds whose keys come in no order, and are often
// looked for when they are not there.
const ScatteredKind = 'v'

// Version is the format of what is on disk, the records of the store's user
// included. Opening a directory of an older format marks it as this one, before
// the user can write to it.
const Version = 3

var (
	// ErrLocked says that a directory is open already, here or in another process.
	ErrLocked = errors.New("the store is in use")
	// ErrDamaged says that something that was stored is missing or has changed.
	ErrDamaged = errors.New("the store is damaged")
	// ErrNewerFormat says that a later version of Skein wrote the directory.
	ErrNewerFormat = errors.New("the store has a newer format")

	errClosed = errors.New("the store is closed")
)

// Package store keeps a node's records as ordered keys and values: on disk in
// Pebble, or in memory. It knows nothing of what they mean, and imports no
// other package of Skein.
package store

import "errors"

// A Store is safe for use by many goroutines.
//
// Once a write or a sync has failed, or damage has been found, every later call
// fails with that cause. Nothing here panics or ends the process.
type Store interface {
	// Get returns a copy of a key's value.
	Get(key []byte) (value []byte, found bool, err error)

	// Scan yields the keys in [from, to) in order, until yield returns false.
	// Key and value are valid only during the call, and yield may Get and Scan
	// but not Apply.
	Scan(from, to []byte, yield func(key, value []byte) bool) error

	// Apply makes all the changes of b, in order and as one, and empties b.
	// They show at once, and do not wait for the disk. A crash keeps a prefix
	// of the batches, with at least those that were synced.
	Apply(b *Batch) error

	// Sync returns once every batch that was applied before it began would
	// survive a power failure. It does not hold up Apply.
	Sync() error

	// Reclaim says that much of [from, to) has been deleted, so that its space
	// is worth getting back. It does not wait.
	Reclaim(from, to []byte)

	// Full reports whether the disk has so little room that nothing should be
	// added but what it takes to drain the queues. It is cheap.
	Full() bool

	// Close syncs, and releases everything.
	Close() error
}

// Version is the format of what is on disk, the records of the store's user
// included.
const Version = 1

var (
	// ErrLocked says that a directory is open already, here or in another process.
	ErrLocked = errors.New("the store is in use")
	// ErrDamaged says that something that was stored is missing or has changed.
	ErrDamaged = errors.New("the store is damaged")
	// ErrNewerFormat says that a later version of Skein wrote the directory.
	ErrNewerFormat = errors.New("the store has a newer format")

	errClosed = errors.New("the store is closed")
)

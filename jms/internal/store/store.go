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
	// NewReader returns a Reader of the batches that have been applied. The store's Close
	// waits until the Reader has been closed.
	NewReader() (Reader, error)

	// Snapshot returns a Snapshot of all the batches that have been applied, once they are
	// synced. It does not hold up Apply. A store in memory returns errors.ErrUnsupported.
	Snapshot() (*Snapshot, error)

	// Apply makes all the changes of b, in order and atomically, and empties b. The changes
	// are visible at once, and Apply does not wait for the disk. A crash keeps a prefix of the
	// batches, with at least those that were synced.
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

// Room says how many more bytes a store can take. New and Emptying are negative once too
// little of the disk is free.
type Room struct {
	// New is the room for new messages. It leaves the margin that is needed to empty the
	// queues.
	New int64
	// Emptying is the room for writes that help to empty the queues. They may use a part of
	// the margin.
	Emptying int64
	// Spare is how much may be added in total, however full the disk is.
	Spare int64
}

// A Reader reads a Store. It is for one goroutine, which must close the Reader before it
// applies a batch.
type Reader interface {
	// Get returns a key's value, which is valid until the next Get. It is
	// quickest for keys in ascending order.
	Get(key []byte) (value []byte, found bool, err error)

	// Scan yields the keys in [from, to) in order, until yield returns false.
	// Key and value are valid only during the call, which may Get and Scan.
	Scan(from, to []byte, yield func(key, value []byte) bool) error

	Close() error
}

// BulkKinds lists the kinds of key that are the most numerous, in order. A key's kind is its
// first byte. A store is quickest if the keys of each of these kinds are added in ascending
// order. The values of the first two kinds are indexes, which are small and are stored with
// their keys.
const BulkKinds = "uvwyz"

// ScatteredKind is the one kind in BulkKinds whose keys come in no order, and are often looked
// up when they are not there.
const ScatteredKind = 'v'

// Version is the format of what is on disk, including the records of the store's user. Opening
// a directory of an older format marks it with this Version, before the user can write to it.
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

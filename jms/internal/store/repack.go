package store

import (
	"bytes"
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// A repack is worth it when the garbage in blob files is at least
	// minGarbage, and garbageFactor times what has to be copied.
	minGarbage    = 2 * memTableSize
	garbageFactor = 3
	// repackStep is how many bytes are copied while other writers wait.
	repackStep = 256 << 10
)

// repack frees the blob files that a few values keep alive, as when a queue
// that nobody reads was filled along with others, by writing those values
// again. Pebble v2.1 can do the like, but panics if a read fails meanwhile.
func (d *disk) repack(ctx context.Context) error {
	blobs := d.db.Metrics().BlobFiles
	live := blobs.ReferencedValueSize
	if blobs.ValueSize < live+max(minGarbage, garbageFactor*live) || !d.space.holds(2*live) {
		return nil
	}
	all := span{[]byte{userSpace}, []byte{userSpace + 1}}
	it, err := d.db.NewIter(&pebble.IterOptions{LowerBound: all.from, UpperBound: all.to})
	if err != nil {
		return err
	}
	for it.First(); it.Valid() && err == nil && ctx.Err() == nil; {
		var keys [][]byte
		for size := 0; it.Valid() && size < repackStep; it.Next() {
			if value := it.LazyValue(); value.Len() >= minBlobValue {
				keys, size = append(keys, bytes.Clone(it.Key())), size+value.Len()
			}
		}
		err = d.rewrite(keys)
	}
	if err := errors.Join(err, it.Close(), ctx.Err()); err != nil {
		return err
	}
	return compact(ctx, d.db, all)
}

// rewrite sets those of keys that are still there to the values they have.
func (d *disk) rewrite(keys [][]byte) error {
	d.applyMu.Lock()
	defer d.applyMu.Unlock()
	var b Batch
	for _, key := range keys {
		value, found, err := get(d.db, key)
		if err != nil {
			return err
		}
		if found {
			b.Set(key[1:], value)
		}
	}
	return d.apply(&b)
}

package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// Garbage may stay in blob files while it is less than one part in garbageShare or, on a
	// disk that is low, one part in lowGarbageShare. To allow less garbage costs more copying.
	garbageShare    = 8
	lowGarbageShare = 32
	// A round copies at most repackRound bytes, or one part in repackShare of a
	// large store, since each round looks at every key.
	repackRound = 256 << 20
	repackShare = 16
	// Other writers wait during one step of repacking. A step copies about repackStep bytes,
	// and each key that it passes counts as keyCost bytes.
	repackStep = 256 << 10
	keyCost    = 32
)

// A blobUse says how much of a blob file is still referred to.
type blobUse struct {
	id         uint64
	size, live int64
}

func (b *blobUse) garbage() int64 { return b.size - b.live }

// repack frees the emptiest blob files, by writing their remaining values again, and reports
// whether that freed anything. It is needed because a blob file holds whatever came within one
// flush, so one queue's values keep the space of another queue's deleted values. Pebble v2.1
// can do something similar, but panics if a read fails meanwhile.
func (d *disk) repack(ctx context.Context) (freed bool, err error) {
	share := int64(garbageShare)
	if d.space.low() {
		share = lowGarbageShare
	}
	size, garbage := d.blobGarbage()
	if garbage < max(size/share, int64(d.memTableSize)) {
		return false, nil
	}
	blobs, err := d.measureBlobs(ctx)
	if err != nil {
		return false, err
	}
	// On a disk with no room at all, the reserve pays for a memtable's worth.
	free, _ := d.space.room()
	allowance := min(max(free/(2*writeCost), int64(d.memTableSize)), max(repackRound, size/repackShare))
	chosen := chooseBlobs(blobs, share, allowance)
	if len(chosen) == 0 {
		return false, nil
	}
	for from := []byte{userSpace}; from != nil && err == nil; {
		from, err = d.rewrite(from, chosen)
		err = cmp.Or(err, ctx.Err())
	}
	if err == nil {
		err = d.compact(ctx)
	}
	_, left := d.blobGarbage()
	return left < garbage, err
}

// blobGarbage returns the bytes of the values in all blob files, and of those
// that no table refers to.
func (d *disk) blobGarbage() (size, garbage int64) {
	m := d.db.Metrics().BlobFiles
	return int64(m.ValueSize), int64(m.ValueSize - m.ReferencedValueSize)
}

// measureBlobs finds how much of each blob file is in use. It reads only keys.
func (d *disk) measureBlobs(ctx context.Context) ([]*blobUse, error) {
	it, err := d.db.NewIter(nil)
	if err != nil {
		return nil, err
	}
	byID := map[uint64]*blobUse{}
	for ok := it.First(); ok && err == nil; ok = it.Next() {
		id, size := blobOf(it)
		if id == 0 {
			continue
		}
		if byID[id] == nil {
			// The iterator keeps the file from being deleted.
			info, statErr := d.fs.Stat(d.fs.PathJoin(d.dataDir, fmt.Sprintf("%06d%s", id, blobSuffix)))
			if err = cmp.Or(statErr, ctx.Err()); err != nil {
				break
			}
			byID[id] = &blobUse{id: id, size: info.Size()}
		}
		byID[id].live += int64(size)
	}
	return slices.Collect(maps.Values(byID)), errors.Join(err, it.Close())
}

// blobOf returns the blob file of an iterator's value, or zero if it is in none,
// and the value's size.
func blobOf(it *pebble.Iterator) (id uint64, size int) {
	value := it.LazyValue()
	if value.Fetcher != nil {
		id = uint64(value.Fetcher.BlobFileID)
	}
	return id, value.Len()
}

// chooseBlobs returns the files that free the most space for the least copying. At least one
// part in share of each file is garbage, and together the files have at most allowance bytes
// to copy.
func chooseBlobs(blobs []*blobUse, share, allowance int64) map[uint64]bool {
	slices.SortFunc(blobs, func(a, b *blobUse) int {
		return cmp.Compare(float64(a.live)/float64(a.size), float64(b.live)/float64(b.size))
	})
	chosen := map[uint64]bool{}
	for _, b := range blobs {
		if b.garbage()*share >= b.size && b.live <= allowance {
			chosen[b.id] = true
			allowance -= b.live
		}
	}
	return chosen
}

// rewrite does one step of repacking. Starting at from, it writes each value that lies in a
// chosen file again, under its own key. It returns the key at which to go on, or nil at the
// end. It holds applyMu, so that it cannot bring back a key that is deleted meanwhile.
func (d *disk) rewrite(from []byte, chosen map[uint64]bool) (next []byte, err error) {
	d.applyMu.Lock()
	defer d.applyMu.Unlock()
	it, err := d.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: []byte{userSpace + 1}})
	if err != nil {
		return nil, err
	}
	var b Batch
	for ok, work := it.First(), 0; ok && err == nil; ok = it.Next() {
		if work >= repackStep {
			next = bytes.Clone(it.Key())
			break
		}
		work += keyCost
		if id, size := blobOf(it); chosen[id] {
			var value []byte
			value, err = it.ValueAndErr()
			b.Set(it.Key()[1:], value)
			work += size
		}
	}
	if err := errors.Join(err, it.Close()); err != nil {
		return nil, err
	}
	return next, d.apply(&b)
}

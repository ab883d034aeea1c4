package store

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// A deletion in Pebble frees nothing: it adds a tombstone. The space comes back
// once a compaction has brought the tombstone to its key and, for a large value,
// once no other key refers to its blob file. Pebble compacts only as writes push
// it to, so the store reclaims space itself, in rounds.

const (
	// reclaimDelay lets deletions gather, since each round forces a flush.
	reclaimDelay = 2 * time.Second
	// After a round, the reclaimer rests for reclaimRest times as long as the round took,
	// unless the disk is low or the store is idle.
	reclaimRest = 10
)

// A reclaimer has the state of a disk's rounds of reclaiming.
type reclaimer struct {
	wake  chan struct{}
	round sync.Mutex    // held during a round
	freed atomic.Uint64 // bytes deleted since the last round began
	// wasLow is what space.low said at the last write.
	wasLow atomic.Bool
}

func (r *reclaimer) request() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// noteSpace asks for a round if a memtable's worth has been deleted, the disk
// has become low, or the reserve can be filled.
func (d *disk) noteSpace() {
	r, low := &d.reclaimer, d.space.low()
	becameLow := r.wasLow.Swap(low) != low && low
	if freed := r.freed.Load(); freed >= d.memTableSize || low && freed > 0 || becameLow || d.reserve.needsRefill() {
		r.request()
	}
}

// reclaimLoop runs rounds until ctx ends, or one fails.
func (d *disk) reclaimLoop(ctx context.Context) error {
	r := &d.reclaimer
	for await(ctx, r.wake) && await(ctx, time.After(reclaimDelay)) {
		for more := true; more; {
			began := time.Now()
			var err error
			more, err = d.reclaim(ctx)
			if ctx.Err() != nil {
				return nil //nolint:nilerr // the store is closing, which interrupted the round
			} else if err != nil {
				return err
			}
			d.rest(ctx, reclaimRest*time.Since(began))
		}
	}
	return nil
}

// rest leaves the machine to the store's user for a while. It ends early if the user is idle,
// or if the disk is low.
func (d *disk) rest(ctx context.Context, length time.Duration) {
	const pollInterval = 100 * time.Millisecond
	for ; length > 0 && !d.space.low(); length -= pollInterval {
		applied := d.applied.Load()
		if !await(ctx, time.After(pollInterval)) || d.applied.Load() == applied {
			return
		}
	}
}

// makeRoom runs rounds on the writer's goroutine, once space is scarce and some can be
// reclaimed. The writer could otherwise outrun the background rounds, and fill the disk with
// data that it has deleted.
func (d *disk) makeRoom() (err error) {
	for more := d.reclaimer.freed.Load() >= d.memTableSize; more && d.space.scarce() && err == nil; {
		more, err = d.reclaim(d.open)
	}
	if d.open.Err() != nil {
		return context.Cause(d.open)
	}
	return d.check(err)
}

// reclaim runs one round, and reports whether another would free more.
func (d *disk) reclaim(ctx context.Context) (more bool, err error) {
	d.reclaimer.round.Lock()
	defer d.reclaimer.round.Unlock()
	defer d.reserve.fill()
	defer d.space.forget()
	d.reclaimer.freed.Store(0)
	if err := d.compact(ctx); err != nil {
		return false, err
	}
	if err := d.removeLongLogs(); err != nil {
		return false, err
	}
	return d.repack(ctx)
}

// compact brings all that has been written to the lowest level, where the
// tombstones meet their keys. That rewrites keys, and no large values. It moves
// one table at a time, so that it needs little room however large the store is.
func (d *disk) compact(ctx context.Context) error {
	if err := d.db.Flush(); err != nil {
		return err
	}
	var newest pebble.SeqNum // the tables that are written meanwhile wait for the next round
	for first := true; ctx.Err() == nil; first = false {
		d.endCostlySnapshots() // or the last step's output would add to its input
		levels, err := d.db.SSTables()
		if err != nil {
			return err
		}
		upper := slices.Concat(levels[:len(levels)-1]...)
		if first {
			for _, table := range upper {
				newest = max(newest, table.LargestSeqNum)
			}
		}
		i := slices.IndexFunc(upper, func(table pebble.SSTableInfo) bool { return table.SmallestSeqNum <= newest })
		if i < 0 {
			return nil
		}
		key := upper[i].Smallest.UserKey
		if err := d.db.Compact(ctx, key, append(slices.Clip(key), 0), false); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// removeLongLogs frees the logs that a large batch has stretched. Pebble keeps a few old logs
// to write over. Each flush offers the oldest of them to paddedFS, which replaces that log if
// it is long.
func (d *disk) removeLongLogs() error {
	for range maxLogs {
		names, err := d.fs.List(d.dataDir)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(names, func(name string) bool {
			return strings.HasSuffix(name, logSuffix) && isLongLog(d.fs, d.fs.PathJoin(d.dataDir, name), d.memTableSize)
		}) {
			break
		}
		if err := d.db.Flush(); err != nil {
			return err
		}
	}
	return nil
}

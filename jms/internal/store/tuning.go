package store

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
)

const (
	maxMemTableSize = 8 << 20
	minMemTableSize = 256 << 10
	cacheSize       = 22 << 20
	// maxMemTables is how many memtables there may be before a writer waits for a flush.
	maxMemTables = 3
	// maxLogs is how many logs Pebble has at most, with those that it keeps to
	// write over.
	maxLogs = 2*maxMemTables + 1
	// maxLevel0Tables is about how many tables a few flushes write.
	maxLevel0Tables = 16
	// minBlobValue is the size from which a value is kept apart from its key.
	minBlobValue = 128
	// indexKinds is how many of BulkKinds keep even a larger value with its key.
	indexKinds = 2
	// maxOpenFiles is the least that Pebble accepts: 64 files for reading, and 10 for its own
	// use.
	maxOpenFiles = 74
)

// memTableSizeFor returns a size at which the memtables and their logs take a
// small part of a disk's margin.
func memTableSizeFor(margin int64) uint64 {
	return uint64(max(minMemTableSize, margin/(maxMargin/maxMemTableSize)))
}

// pebbleOptions suits Pebble to queues, whose values are written once, read in
// order and deleted. BenchmarkBacklog shows the effect of a change.
func (d *disk) pebbleOptions(o Options) *pebble.Options {
	f := d.fault
	p := &pebble.Options{
		FS:                 o.FS,
		FormatMajorVersion: pebble.FormatValueSeparation,
		DisableWAL:         o.Unlogged,
		Merger:             ledgerMerger,
		Logger:             pebbleLogger{o.Logger, f},
		EventListener: &pebble.EventListener{
			DataCorruption: func(info pebble.DataCorruptionInfo) { f.set(info.Details) },
			FlushEnd:       d.largeFlushes.noteFlush,
			BackgroundError: func(err error) {
				if !errors.Is(err, pebble.ErrCancelledCompaction) {
					f.set(err)
				}
			},
		},

		// The memtables count against the cache. Without cgo both are on the
		// heap, where the collector lets them cost twice their size.
		MemTableSize:                d.memTableSize,
		MemTableStopWritesThreshold: maxMemTables,
		Cache:                       d.cache,
		MaxOpenFiles:                maxOpenFiles,
		MaxManifestFileSize:         4 << 20, // it is replayed on opening

		// A writer that waited for a compaction would never wake if that
		// failed. Compactions move only keys, so they keep up regardless.
		L0StopWritesThreshold: math.MaxInt32,
		// Only the few small keys overlap in level 0, and each compaction of those
		// would cost syncs that the log must wait behind.
		L0CompactionThreshold: maxLevel0Tables,
	}
	// A compaction needs room for its output before it frees its input, so each compaction
	// must fit in the reserve, which is as large as eight memtables. Small tables bound the
	// compactions of the lower levels. A compaction of level 0 may take in all of that level
	// and the next, so those two levels are kept small. These sizes include the values that a
	// table refers to.
	tableSize := int64(d.memTableSize)
	p.FlushSplitBytes, p.LBaseMaxBytes, p.L0CompactionFileThreshold = tableSize, 4*tableSize, maxLevel0Tables
	for i := range p.Levels {
		p.TargetFileSizes[i] = tableSize / 2 // one may overlap ten of the next level
		p.Levels[i].BlockSize = 32 << 10
		p.Levels[i].FilterPolicy = newScatteredFilter()
		p.Levels[i].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	}
	p.TargetFileSizes[0] = tableSize // a flush
	p.Experimental.SpanPolicyFunc = separateBulkKeys
	// The rounds in reclaim.go bring tombstones down on a schedule of their own.
	p.Experimental.TombstoneDenseCompactionThreshold = -1
	// Reading a queue once is no reason to compact it.
	p.Experimental.ReadSamplingMultiplier = -1
	p.Experimental.EnableColumnarBlocks = func() bool { return true }
	// A value is written to the log and to one blob file. Pebble never copies it again: only
	// repack does.
	p.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled:               true,
			MinimumSize:           minBlobValue,
			MaxBlobReferenceDepth: math.MaxInt32,
			TargetGarbageRatio:    1,
		}
	}
	return p
}

// separateBulkKeys ends a table where each kind of bulk key begins. A flush then puts the
// newest keys of each kind in a table that overlaps no older table. A single table for all
// kinds would span the whole backlog, and each compaction would rewrite all of it.
func separateBulkKeys(first []byte) (policy pebble.SpanPolicy, end []byte, _ error) {
	for i, kind := range []byte(BulkKinds) {
		if start := []byte{userSpace, kind}; bytes.Compare(first, start) < 0 {
			return policy, start, nil
		}
		policy.ValueStoragePolicy = pebble.ValueStorageDefault
		if i < indexKinds {
			policy.ValueStoragePolicy = pebble.ValueStorageLowReadLatency
		}
	}
	return policy, nil, nil
}

// A pebbleLogger fails the store where Pebble would end the process.
type pebbleLogger struct {
	log   *slog.Logger
	fault *fault
}

func (l pebbleLogger) Infof(format string, args ...any) {
	l.log.Debug("pebble", "event", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.log.Error("pebble", "event", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Fatalf(format string, args ...any) { l.fault.set(fmt.Errorf(format, args...)) }

package store

import (
	"errors"
	"fmt"
	"log/slog"
	"math"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
)

const (
	memTableSize = 8 << 20
	// minBlobValue is the size from which a value is kept apart from its key.
	minBlobValue = 128
)

// pebbleOptions suits Pebble to queues, whose values are written once, read in
// order and deleted. BenchmarkBacklog shows the effect of a change.
func pebbleOptions(o Options, f *fault) *pebble.Options {
	p := &pebble.Options{
		FS:                 o.FS,
		FormatMajorVersion: pebble.FormatValueSeparation,
		Merger:             ledgerMerger,
		Logger:             pebbleLogger{o.Logger, f},
		EventListener: &pebble.EventListener{
			DataCorruption: func(info pebble.DataCorruptionInfo) { f.set(info.Details) },
			BackgroundError: func(err error) {
				if !errors.Is(err, pebble.ErrCancelledCompaction) {
					f.set(err)
				}
			},
		},

		// The memtables count against the cache. Without cgo both are on the
		// heap, where the collector lets them cost twice their size.
		MemTableSize:                memTableSize,
		MemTableStopWritesThreshold: 3,
		CacheSize:                   22 << 20,
		MaxOpenFiles:                256,
		MaxManifestFileSize:         4 << 20, // it is replayed on opening

		// A writer that waited for a compaction would never wake if that
		// failed. Compactions move only keys, so they keep up regardless.
		L0StopWritesThreshold: math.MaxInt32,
	}
	// Sizes include the values that a table refers to.
	p.FlushSplitBytes = 64 << 20
	for i := range p.Levels {
		p.TargetFileSizes[i] = 32 << 20
		p.Levels[i].BlockSize = 16 << 10
		p.Levels[i].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	}
	// Reading a queue once is no reason to compact it.
	p.Experimental.ReadSamplingMultiplier = -1
	p.Experimental.EnableColumnarBlocks = func() bool { return true }
	// A value is written to the log and to one blob file, and Pebble never
	// copies it again: repack does that.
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

package store

import (
	"context"
	"runtime"
	"runtime/metrics"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
)

// While Pebble flushes a value to a blob file, it holds four copies of the value beside the
// batch. If the garbage collector runs meanwhile, it finds all those copies alive, and lets the
// heap grow to twice that size before it runs again. The copies are garbage a moment later, and
// the next flushes pile their copies on top.
//
// So after a large flush the store runs the collector itself, and the next large batch waits for
// that. Pebble would make that batch wait for the flush in any case, but only after copying it
// for the log. Smaller batches never wait here. This lowers the peak memory of a node that stores
// very large messages: BenchmarkLargeMessages in package jms measures it.

// A flush of more than largeFlush bytes is large. The memtables together hold no more than this,
// so only a flush that includes a batch too big for a memtable can be large.
const largeFlush = (maxMemTables + 1) * maxMemTableSize

// largeFlushes keeps one large batch's garbage from piling on another's.
type largeFlushes struct {
	// busy holds a token from when a large batch is applied until its garbage has been collected.
	busy chan struct{}
	// ended holds a token from the end of a large flush until collectGarbage acts on it.
	ended chan struct{}
}

func newLargeFlushes() largeFlushes {
	return largeFlushes{busy: make(chan struct{}, 1), ended: make(chan struct{}, 1)}
}

// admit is called before b is applied. If b is large, admit waits until the previous large batch
// has been flushed and collected, or until ctx ends.
func (l largeFlushes) admit(ctx context.Context, b *Batch) error {
	// Pebble does not count the header, and the flush of an admitted batch must count as large.
	if len(b.data)-batchrepr.HeaderLen <= largeFlush {
		return nil
	}
	select {
	case l.busy <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// noteFlush is called under Pebble's lock when a flush has ended, and does not block.
func (l largeFlushes) noteFlush(info pebble.FlushInfo) {
	if info.InputBytes > largeFlush {
		select {
		case l.ended <- struct{}{}:
		default:
		}
	}
}

// collectGarbage runs the garbage collector after each large flush, until ctx ends.
func (l largeFlushes) collectGarbage(ctx context.Context) {
	for await(ctx, l.ended) {
		if collectionPays() {
			runtime.GC()
			runtime.GC() // only the second frees the copies that Pebble has put in a sync.Pool
		}
		select {
		case <-l.busy:
		default: // the flush was of several smaller batches
		}
	}
}

// collectionPays reports whether an extra collection suits the program that the store is part of.
// It does not if the program has raised GOGC or turned it off, and so prefers speed to memory.
// Nor does it if the collector would have to scan more than largeFlush bytes. So the cost of a
// collection stays in proportion to the flush, however large the program's own heap is.
func collectionPays() bool {
	const defaultPercent = 100
	samples := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(samples)
	percent, scanned := samples[0].Value.Uint64(), samples[1].Value.Uint64() // "off" reads as the largest percent
	return percent <= defaultPercent && scanned <= largeFlush
}

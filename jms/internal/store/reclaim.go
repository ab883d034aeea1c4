package store

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// reclaimDelay lets requests gather, since each round forces a flush.
	reclaimDelay = 2 * time.Second
	// reclaimRest is how many times its own length a round is followed by rest.
	reclaimRest = 10
	// maxSpans is how many spans can wait apart. More are joined into one.
	maxSpans = 64
)

// A span is the keys in [from, to).
type span struct{ from, to []byte }

// A reclaimer gathers the spans whose space is worth getting back.
type reclaimer struct {
	wake  chan struct{}
	mu    sync.Mutex
	spans []span // no two touch
}

func (r *reclaimer) add(s span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	crowded := len(r.spans) == maxSpans
	r.spans = slices.DeleteFunc(r.spans, func(t span) bool {
		if !crowded && (bytes.Compare(t.to, s.from) < 0 || bytes.Compare(s.to, t.from) < 0) {
			return false
		}
		if bytes.Compare(t.from, s.from) < 0 {
			s.from = t.from
		}
		if bytes.Compare(t.to, s.to) > 0 {
			s.to = t.to
		}
		return true
	})
	r.spans = append(r.spans, s)
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *reclaimer) take() []span {
	r.mu.Lock()
	defer r.mu.Unlock()
	spans := r.spans
	r.spans = nil
	return spans
}

// run hands the spans to free, until ctx ends or that fails.
func (r *reclaimer) run(ctx context.Context, free func(context.Context, []span) error) error {
	for delay := reclaimDelay; await(ctx, r.wake) && await(ctx, time.After(delay)); {
		start := time.Now()
		if err := free(ctx, r.take()); err != nil && ctx.Err() == nil {
			return err
		}
		delay = max(reclaimDelay, reclaimRest*time.Since(start))
	}
	return nil
}

// free gets back the space of what has been deleted in spans.
func (d *disk) free(ctx context.Context, spans []span) error {
	for _, s := range spans {
		if err := compact(ctx, d.db, s); err != nil {
			return err
		}
	}
	return d.repack(ctx)
}

// compact rewrites the keys of s but not its large values, whose files go once
// nothing refers to them.
func compact(ctx context.Context, db *pebble.DB, s span) error {
	// What came and went within one memtable has taken no space.
	if size, err := db.EstimateDiskUsage(s.from, s.to); err != nil || size == 0 {
		return err
	}
	return db.Compact(ctx, s.from, s.to, false)
}

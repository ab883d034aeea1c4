package replica

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/jms/internal/store"
)

// Tick is the unit of a replica's time. Elections and health depend on no other clock.
const Tick = 25 * time.Millisecond

// A Machine is what a replica runs on. The zero Machine is the real one. A simulation supplies
// its own parts.
type Machine struct {
	// FS holds the replica's directory.
	FS vfs.FS
	// OpenStore opens, or creates, the store that has the replica's copy of the home.
	OpenStore func(dir string) (store.Store, error)
	// Ticks delivers one value each Tick.
	Ticks <-chan time.Time
	// SegmentSize is the size of the log's files. The limits on how much of the log is kept
	// are multiples of it.
	SegmentSize int64
}

func (m Machine) withDefaults(log *slog.Logger) Machine {
	if m.FS == nil {
		m.FS = vfs.Default
	}
	if m.OpenStore == nil {
		m.OpenStore = func(dir string) (store.Store, error) {
			return store.Open(dir, store.Options{FS: m.FS, Logger: log, Unlogged: true})
		}
	}
	m.SegmentSize = cmp.Or(m.SegmentSize, 8<<20)
	return m
}

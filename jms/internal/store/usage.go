package store

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Usage is what an operator may want to know of a store's disk. A store in memory has
// the zero Usage.
type Usage struct {
	// Size and Free are the file system's, in bytes. Size is 0 if it cannot tell.
	Size, Free int64
	// Used is the size of the store's files, without its reserve.
	Used int64
	// Room is Room.New. The disk counts as full once Room is less than LeastRoom, because
	// large messages are refused while there is still a little room.
	Room, LeastRoom int64
	// Stalled is how long the oldest write or sync under way has taken so far.
	Stalled time.Duration
	Syncs   SyncTimes
}

// Full reports whether new messages are being refused, or are about to be.
func (u Usage) Full() bool { return u.Room < u.LeastRoom }

// DiskUsage returns the Usage that a store would have in dir, if it held nothing.
func DiskUsage(fs vfs.FS, dir string) Usage { return (&space{fs: fs, dir: dir}).usage() }

func (s *space) usage() Usage {
	free, margin := s.room()
	return Usage{Size: s.size.Load(), Free: max(free, 0), Room: (free - margin) / writeCost, LeastRoom: margin / 16}
}

func (d *disk) Usage() Usage {
	u := d.space.usage()
	u.Stalled, u.Syncs = max(d.applying.elapsed(), d.syncing.elapsed()), d.syncs.Times()
	if d.enter() == nil {
		defer d.users.Done()
		u.Used = int64(d.db.Metrics().DiskSpaceUsage())
	}
	return u
}

// A stopwatch times a call that is under way, for other goroutines to read.
type stopwatch struct {
	origin time.Time
	began  atomic.Int64 // 1 more than the time from origin to the call, or 0
}

// start starts the stopwatch unless it is running, and reports whether it did. If so, the
// caller must call stop. Of several calls that overlap, the stopwatch times the first.
func (w *stopwatch) start() bool { return w.began.CompareAndSwap(0, int64(time.Since(w.origin))+1) }

func (w *stopwatch) stop() { w.began.Store(0) }

func (w *stopwatch) elapsed() time.Duration {
	began := w.began.Load()
	if began == 0 {
		return 0
	}
	return time.Since(w.origin) - time.Duration(began-1)
}

// SyncBounds are the upper bounds of the buckets of SyncTimes.
var SyncBounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second,
}

// SyncTimes is a histogram of how long syncs took.
type SyncTimes struct {
	Count uint64
	Total time.Duration
	// Within counts the syncs that took no longer than each of SyncBounds.
	Within [len(SyncBounds)]uint64
}

// A SyncMeter collects SyncTimes. The zero value is ready for use by many goroutines.
type SyncMeter struct {
	mu    sync.Mutex
	times SyncTimes
}

// Measure calls sync, and counts the time that it takes.
func (m *SyncMeter) Measure(sync func() error) error {
	began := time.Now()
	err := sync()
	took := time.Since(began)
	first, _ := slices.BinarySearch(SyncBounds[:], took)

	m.mu.Lock()
	defer m.mu.Unlock()
	m.times.Count++
	m.times.Total += took
	for i := first; i < len(SyncBounds); i++ {
		m.times.Within[i]++
	}
	return err
}

// Times returns the syncs so far.
func (m *SyncMeter) Times() SyncTimes {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.times
}

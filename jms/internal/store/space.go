package store

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// maxMargin is the most room that is kept free for logs, flushes and compactions. Emptying
	// a queue needs all of those before it gives any space back.
	maxMargin = 256 << 20
	// spaceMaxAge is how long the file system's last answer is trusted.
	spaceMaxAge = 50 * time.Millisecond
	// writeCost is how many times a byte is on the disk at once, at worst: in
	// the log, and in a table or a blob file.
	writeCost = 2
)

// A space tracks how much room a directory's disk has. A file system that cannot report its
// room counts as unlimited.
type space struct {
	fs   vfs.FS
	dir  string
	size atomic.Int64 // of the disk, or 0

	mu     sync.Mutex
	asked  time.Time
	free   int64 // as of then, less what has been written since
	margin int64 // maxMargin, or a quarter of a small disk
}

// room returns the free bytes, and the margin that new data must leave of them.
func (s *space) room() (free, margin int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked.IsZero() || time.Since(s.asked) >= spaceMaxAge {
		s.asked, s.free, s.margin = time.Now(), math.MaxInt64, maxMargin
		if usage, err := s.fs.GetDiskUsage(s.dir); err == nil {
			s.free, s.margin = int64(min(usage.AvailBytes, math.MaxInt64)), int64(min(maxMargin, usage.TotalBytes/4))
			s.size.Store(int64(min(usage.TotalBytes, math.MaxInt64)))
		}
	}
	return s.free, s.margin
}

// low reports whether new data is being refused, or is about to be.
func (s *space) low() bool {
	free, margin := s.room()
	return free < margin+margin/2
}

// scarce reports whether half of the margin has been used too.
func (s *space) scarce() bool {
	free, margin := s.room()
	return free < margin/2
}

// wrote counts a write that the file system's last answer does not include.
func (s *space) wrote(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free -= writeCost * int64(size)
}

// forget makes the next call of room ask the file system again.
func (s *space) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked = time.Time{}
}

package store

import (
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// spaceMargin is the room kept for logs, flushes and compactions, all of
	// which a drain needs before it gives anything back. A small disk keeps a
	// quarter of itself instead.
	spaceMargin = 256 << 20
	// spaceMaxAge is too short for writers to use up the margin.
	spaceMaxAge = 50 * time.Millisecond
)

// A space knows whether a directory's disk is nearly full.
type space struct {
	fs  vfs.FS
	dir string

	mu     sync.Mutex
	asked  time.Time
	wasLow bool
}

// low is false for a file system that cannot tell.
func (s *space) low() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.asked) >= spaceMaxAge {
		usage, err := s.fs.GetDiskUsage(s.dir)
		s.wasLow = err == nil && usage.AvailBytes < min(spaceMargin, usage.TotalBytes/4)
		s.asked = time.Now()
	}
	return s.wasLow
}

// holds reports whether the disk has room for size bytes, or cannot tell.
func (s *space) holds(size uint64) bool {
	usage, err := s.fs.GetDiskUsage(s.dir)
	return err != nil || usage.AvailBytes >= size
}

package testenv

import (
	"strings"
	"sync"
)

// A Transcript collects a log or other output. A test may read it while other goroutines
// write to it. The zero value is empty and ready to use.
type Transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

// Write appends p, and never fails.
func (t *Transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

// String returns all that has been written.
func (t *Transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

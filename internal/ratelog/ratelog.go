// Package ratelog keeps a warning that clients can cause at will from flooding
// the log. It imports no other package of Skein.
package ratelog

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// interval is the least time between two warnings of one Limiter.
const interval = 10 * time.Second

// A Limiter counts the occurrences of one warning. The zero value is ready, and
// its methods may be called from any goroutine.
type Limiter struct {
	mu       sync.Mutex
	total    uint64
	lastWarn time.Time
}

// Next counts an occurrence. It returns the level to log it at, which is Debug
// if there was a warning lately, and the number of occurrences so far.
func (l *Limiter) Next() (level slog.Level, total uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total++
	if l.total > 1 && time.Since(l.lastWarn) < interval {
		return slog.LevelDebug, l.total
	}
	l.lastWarn = time.Now()
	return slog.LevelWarn, l.total
}

// Warn counts an occurrence, and logs it at the level that Next returns, with the total so
// far.
func (l *Limiter) Warn(log *slog.Logger, msg string, args ...any) {
	level, total := l.Next()
	log.Log(context.Background(), level, msg, append(args, "total", total)...)
}

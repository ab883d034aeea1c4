package bridge

import (
	"context"
	"time"

	"github.com/skeinmq/skein/internal/grace"
)

// WithGrace returns a context that ends a second after ctx. That second is for settling the
// messages that have already crossed.
func WithGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	return grace.Context(ctx, time.Second, nil)
}

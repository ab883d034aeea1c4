package bridge

import (
	"context"
	"time"

	"github.com/skeinmq/skein/internal/grace"
)

// Lingering returns a context that ends a second after ctx, for settling what has
// been done.
func Lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	return grace.Context(ctx, time.Second, nil)
}

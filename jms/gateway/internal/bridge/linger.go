package bridge

import (
	"context"
	"time"
)

// Lingering returns a context that ends a second after ctx, for settling what has
// been done.
func Lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })
	return later, func() {
		stop()
		cancel()
	}
}

// Package grace helps work to stop when its context ends: [Context] gives the work a grace
// period in which to finish, and [Sleep] is a pause that the context cuts short.
//
// It imports no other package of Skein.
package grace

import (
	"context"
	"time"
)

// Context returns a context that ends one period after ctx ends, or one period from now if
// ctx has already ended. The new context's cause is then cause, unless cause is nil.
func Context(ctx context.Context, period time.Duration, cause error) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(period):
			cancel(cause)
		case <-later.Done():
		}
	})
	return later, func() {
		stop()
		cancel(nil)
	}
}

// Sleep waits for d, or until ctx ends. It returns ctx's cause, which is nil while ctx has
// not ended.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

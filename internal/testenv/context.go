package testenv

import (
	"context"
	"testing"
	"time"
)

// Within returns a context that ends after d, or when the test ends if that is sooner.
func Within(tb testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), d)
	tb.Cleanup(cancel)
	return ctx
}

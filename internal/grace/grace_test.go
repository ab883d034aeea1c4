package grace

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestContextOutlastsItsParentByThePeriod(t *testing.T) {
	errLate := errors.New("late")
	for _, parentLife := range []time.Duration{-time.Hour, time.Hour} {
		testenv.Bubble(t, func(t *testing.T) {
			began := time.Now()
			parent, stop := context.WithTimeout(t.Context(), parentLife)
			defer stop()
			ctx, release := Context(parent, time.Second, errLate)
			defer release()
			<-ctx.Done()
			assert.Equal(t, max(parentLife, 0)+time.Second, time.Since(began))
			assert.Equal(t, errLate, context.Cause(ctx))
		})
	}
}

// A bubble fails if it ends with a goroutine that waits.
func TestReleaseLeavesNothingWaiting(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		parent, stop := context.WithCancel(t.Context())
		ctx, release := Context(parent, time.Hour, errors.New("late"))
		stop()
		release()
		assert.Equal(t, context.Canceled, context.Cause(ctx))
	})
}

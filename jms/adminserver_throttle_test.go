package jms

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestABackupRestsOnlyWhileTheNodeHasOtherWork(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, client := pair(t, queues(QueueConfig{}, "orders"))
		home.server.uploads.open = map[uploadKey]*upload{{}: nil}
		time.Sleep(time.Second) // for the home's first syncs
		throttle := newUploadThrottle(home.server)
		restAfter := func(work time.Duration) time.Duration {
			time.Sleep(work)
			began := time.Now()
			throttle.rest(t.Context())
			return time.Since(began)
		}
		assert.Zero(t, restAfter(throttleSlice))
		send(t, client, orders, "tea")
		assert.Equal(t, throttleFactor*throttleSlice, restAfter(throttleSlice))
		send(t, client, orders, "tea")
		assert.Equal(t, maxThrottleRest, restAfter(time.Second))
	})
}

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
		home.uploads.open = map[uploadKey]*upload{{}: nil}
		time.Sleep(time.Second) // for the home's first syncs
		pace := newUploadPace(home)
		restAfter := func(work time.Duration) time.Duration {
			time.Sleep(work)
			began := time.Now()
			pace.rest(t.Context())
			return time.Since(began)
		}
		assert.Zero(t, restAfter(paceSlice))
		send(t, client, orders, "tea")
		assert.Equal(t, paceRest*paceSlice, restAfter(paceSlice))
		send(t, client, orders, "tea")
		assert.Equal(t, maxPaceRest, restAfter(time.Second))
	})
}

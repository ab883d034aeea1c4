package testenv

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// Under the race detector, this test crashes if it calls synctest.Test in place of Bubble.
func TestTimersThatAreDueMayFireTogetherInABubble(t *testing.T) {
	const goroutines, timers = 8, 20_000
	threads := runtime.GOMAXPROCS(0)
	var fired atomic.Int64
	Bubble(t, func(*testing.T) {
		var group sync.WaitGroup
		for range goroutines {
			group.Go(func() {
				for range timers {
					<-time.After(0)
					fired.Add(1)
				}
			})
		}
		group.Wait()
	})
	assert.EqualValues(t, goroutines*timers, fired.Load())
	assert.Equal(t, threads, runtime.GOMAXPROCS(0), "later tests have their threads back")
}

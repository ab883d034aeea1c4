package jms

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// hurry has c take and acknowledge messages quickly enough to fetch ahead.
func hurry(t *testing.T, c *Consumer) {
	for range 50 {
		require.NoError(t, receive(t, c, "bulk").Ack(soon(t)))
	}
	synctest.Wait()
}

func TestNoMoreThanPrefetchComeBeforeAnUrgentMessage(t *testing.T) {
	for prefetch, most := range map[int]int{-1: 0, 1: 1, 2: 2, 10: 10} {
		t.Run(strconv.Itoa(prefetch), func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				_, n := pair(t, queues(QueueConfig{}, "orders"))
				send(t, n, orders, slices.Repeat([]string{"bulk"}, 100)...)
				c := consume(t, n, orders, ConsumerConfig{Prefetch: prefetch})
				hurry(t, c)
				require.NoError(t, n.Send(soon(t), orders, urgent("urgent", 9)))
				assert.Contains(t, receiveAll(t, c)[:most+1], "urgent")
			})
		})
	}
}

func TestCallsThatGaveUpFetchNoMoreThanPrefetch(t *testing.T) {
	for name, stays := range map[string]bool{"all give up": false, "one stays": true} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				home, n := pair(t, queues(QueueConfig{}, "orders"))
				c := consume(t, n, orders, ConsumerConfig{Prefetch: 1})
				var calls sync.WaitGroup
				for range 20 {
					calls.Go(func() {
						_, err := c.Receive(within(t, time.Second))
						assert.ErrorIs(t, err, context.DeadlineExceeded)
					})
				}
				most := 1
				if stays {
					most++
					calls.Go(func() {
						_, err := c.Receive(soon(t))
						assert.NoError(t, err)
					})
				}
				time.Sleep(2 * time.Second)
				send(t, n, orders, slices.Repeat([]string{"bulk"}, 20)...)
				calls.Wait()
				synctest.Wait()
				assert.LessOrEqual(t, queueStats(home, "orders").Unacknowledged, most)
			})
		})
	}
}

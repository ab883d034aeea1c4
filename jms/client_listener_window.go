package jms

import (
	"cmp"
	"context"
	"math"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxTake bounds the bytes that one Receive of a listenerConsumer takes, beyond the first message.
// Those messages count as delivered, although the remote client may be slow to read them.
const maxTake = 256 << 10

// A window bounds the unsettled deliveries of one or more listenerConsumers. It is a
// [session.Window]. The client's lock guards it.
//
// The homes get credit only for what the windows have room for. Several homes, or consumers that
// share a window, may between them fetch more than that. The excess goes back after maxFetchedWait.
type window struct {
	client      *client
	limit, used int
	consumers   map[*Consumer]struct{}
}

func (cl *client) newWindow(limit int) *window {
	return &window{client: cl, limit: limit, consumers: map[*Consumer]struct{}{}}
}

func (w *window) room() int {
	if w == nil || w.limit == 0 {
		return math.MaxInt
	}
	return max(0, w.limit-w.used)
}

func (w *window) SetLimit(limit int) {
	w.client.mu.Lock()
	defer w.client.mu.Unlock()
	before := w.room()
	w.limit = limit
	for c := range w.consumers {
		if w.room() < before && !c.closed {
			c.release()
		}
		c.roomChanged()
	}
}

// windows yields c's windows.
func (c *Consumer) windows(yield func(*window) bool) {
	if c.window != nil && yield(c.window) && c.shared != nil {
		yield(c.shared)
	}
}

func (c *Consumer) room() int { return min(c.window.room(), c.shared.room()) }

// demand returns how many messages c should have fetched, or be about to.
func (c *Consumer) demand() int {
	if c.stalled {
		return 0
	}
	return min(c.room(), c.limit)
}

func (c *Consumer) roomChanged() {
	c.topUp()
	if len(c.fetched) > 0 || c.stalled {
		c.arrival.wake(1)
	}
}

// awaitWindow waits for messages that the windows have room for. It takes room in the windows for
// some of the first fetched messages, and returns how many.
func (c *Consumer) awaitWindow(ctx context.Context) (count int, _ error) {
	c.took(0) // after a try whose messages were all taken back
	err := c.client.await(ctx, &c.arrival, func() bool {
		c.stalled = false
		c.topUp()
		return len(c.fetched) > 0 && c.room() > 0 || c.failure() != nil
	})
	if err = cmp.Or(err, ctx.Err(), c.failure()); err != nil {
		return 0, err
	}
	for bytes, most := 0, min(len(c.fetched), c.room()); count < most && bytes < maxTake; count++ {
		bytes += len(c.fetched[count].envelope)
	}
	c.taking = count
	for w := range c.windows {
		w.used += count
	}
	return count, nil
}

// took is called after awaitWindow, with the number of messages that the listener really got. It
// frees the room of the others.
func (c *Consumer) took(count int) {
	if lost := c.taking - count; lost > 0 {
		c.freeRoom(lost)
	}
	c.taking = 0
}

// freeRoom frees the room of count deliveries of c that have ended.
func (c *Consumer) freeRoom(count int) {
	wasFull := c.shared.room() == 0
	for w := range c.windows {
		w.used -= count
	}
	if wasFull { // otherwise the others have credit, and ask for more as they use it
		for other := range c.shared.consumers {
			other.roomChanged()
		}
	} else if c.window != nil {
		c.roomChanged()
	}
}

// renewCredit returns the credit to send in the same operation as count messages that are put back
// through a. If the credit followed later, the messages could go to a consumer with a lower
// priority meanwhile.
func (a *attachment) renewCredit(count int) int {
	c := a.consumer
	if c.attach.Terms.Passive || c.closed || c.stalled || !a.conn.link.Has(wire.ServesSessions) {
		return 0
	}
	credit := min(count, c.limit-a.credit)
	a.credit += credit
	return credit
}

package amqp

import (
	"context"
	"slices"
	"sync"

	"github.com/skeinmq/skein/jms/gateway/internal/server"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// release ends the consumers of some channels, and puts back what the client has not settled.
// All the consumers stop first, so that none of them is sent a message that another puts back.
// They leave their queues last, so that a queue's next active consumer begins with the oldest
// message.
func (c *conn) release(unsettled wire.Kind, channels ...*channel) {
	var consumers []*consumer
	for _, ch := range channels {
		consumers = append(consumers, ch.allConsumers()...)
	}
	stopAll(consumers...)

	var taken []entry
	for _, ch := range channels {
		if t := ch.transaction; t != nil {
			t.restore(&ch.ledger)
		}
		taken = append(taken, ch.ledger.takeAll()...)
	}
	await := c.requeue(unsettled, "its channel was closed", taken)

	var leaving sync.WaitGroup
	for _, k := range consumers {
		leaving.Go(func() {
			k.leaveQueue()
			k.leaveChannel()
		})
	}
	await()
	leaving.Wait()
}

// requeue puts messages back in their places in their queues. The returned function gives
// their homes a moment to do that, so that the client's next connection finds the messages.
func (c *conn) requeue(kind wire.Kind, reason string, entries []entry) (await func()) {
	if len(entries) == 0 {
		return func() {}
	}
	numbers := numbersOf(entries)
	slices.Sort(numbers) // which is the order of their delivery
	receipt := c.session.SettleAndConfirm(session.Settlement{Kind: kind, Reason: reason, Numbers: numbers})
	return func() {
		ctx, cancel := context.WithTimeout(c.ctx, server.CloseTimeout)
		defer cancel()
		_ = receipt.Wait(ctx) // if that fails, they come again all the same
	}
}

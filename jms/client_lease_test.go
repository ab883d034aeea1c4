package jms

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

// goesStale checks that ctx ends with an ErrStale, just before some time has passed.
func goesStale(ctx context.Context, t *testing.T, after time.Duration) {
	t.Helper()
	began := time.Now()
	select {
	case <-ctx.Done():
	case <-time.After(time.Hour):
	}
	assert.ErrorIs(t, context.Cause(ctx), ErrStale)
	assert.LessOrEqual(t, time.Since(began), after)
	assert.GreaterOrEqual(t, time.Since(began), after-time.Millisecond)
}

func untilStale(t *testing.T, d *Delivery) context.Context {
	ctx, cancel := d.UntilStale(t.Context())
	t.Cleanup(cancel)
	return ctx
}

func TestContextEndsBeforeTheHomeTakesItsMessageBack(t *testing.T) {
	for own, want := range map[time.Duration]time.Duration{0: 5 * time.Second, time.Minute: time.Minute} {
		testenv.Bubble(t, func(t *testing.T) {
			home, n := pair(t, queues(QueueConfig{AckTimeout: 5 * time.Second}, "orders"))
			send(t, n, orders, "a")
			time.Sleep(900 * time.Microsecond) // which the home's clock leaves out
			d := receive(t, consume(t, n, orders, ConsumerConfig{AckTimeout: own}), "a")
			time.Sleep(time.Second)
			goesStale(untilStale(t, d), t, want-time.Second)
			synctest.Wait()
			assert.Equal(t, 1, queueStats(home, "orders").Unacknowledged)
			assert.Error(t, untilStale(t, d).Err(), "a context that is made too late has ended")
		})
	}
}

func TestExtendMovesTheEndOfTheContext(t *testing.T) {
	for by, want := range map[time.Duration]time.Duration{0: 30 * time.Second, time.Second: time.Second, time.Minute: time.Minute} {
		testenv.Bubble(t, func(t *testing.T) {
			_, n := pair(t, queues(QueueConfig{}, "orders"))
			send(t, n, orders, "a")
			d := receive(t, consume(t, n, orders, ConsumerConfig{}), "a")
			ctx := untilStale(t, d)
			time.Sleep(10 * time.Second)
			require.NoError(t, d.Extend(ctx, by))
			goesStale(ctx, t, want)
		})
	}
}

func TestExtendThatIsNotAnsweredGainsNoTime(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		c, deliver := handMadeHome(t, ConsumerConfig{AckTimeout: 5 * time.Second})
		envelope := envelopeOfText(t, "a")
		go deliver(envelope)
		d := receive(t, c, "a")
		ctx := untilStale(t, d)
		require.ErrorIs(t, d.Extend(within(t, time.Second), time.Minute), ErrOutcomeUnknown)
		goesStale(ctx, t, 4*time.Second) // an older home tells no timeout, so this is the consumer's own
	})
}

func TestContextOutlastsADeliveryThatIsSettledOrHasNoTimeout(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{}, "orders"))
		send(t, n, orders, "a", "b")
		c := consume(t, n, orders, ConsumerConfig{Prefetch: -1})
		d := receive(t, c, "a")
		settled, cancel := d.UntilStale(t.Context())
		require.NoError(t, d.Ack(settled))
		unlimited := untilStale(t, receive(t, consume(t, n, orders, ConsumerConfig{AckTimeout: -1}), "b"))
		time.Sleep(time.Hour)
		require.NoError(t, c.Close())
		assert.NoError(t, settled.Err())
		assert.NoError(t, unlimited.Err())
		cancel()
		assert.Equal(t, context.Canceled, context.Cause(settled))
		assert.Empty(t, c.watches)
	})
}

func TestContextEndsWhenItsDeliveryIsLost(t *testing.T) {
	for _, what := range []string{"link", "queue", "consumer", "session", "node"} {
		t.Run(what, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				home, n := pair(t, queues(QueueConfig{AckTimeout: -1}, "orders"))
				send(t, n, orders, "a")
				s := newSession(t, n, SessionConfig{Mode: map[string]AckMode{"session": Transacted}[what]})
				c := consume(t, s, orders, ConsumerConfig{})
				ctx := untilStale(t, receive(t, c, "a"))
				require.NoError(t, map[string]func() error{
					"link": home.Close, "queue": func() error { return home.Delete(orders) }, "consumer": c.Close, "session": s.Close, "node": n.Close,
				}[what]())
				goesStale(ctx, t, 0)
			})
		})
	}
}

func TestHandlersContextEndsWithItsLeaseOnlyIfAsked(t *testing.T) {
	for _, asked := range []bool{false, true} {
		testenv.Bubble(t, func(t *testing.T) {
			_, n := pair(t, queues(QueueConfig{MaxDeliveries: 1}, "orders"))
			send(t, n, orders, "a")
			var cause error
			_ = consume(t, n, orders, ConsumerConfig{CancelWhenStale: asked}).Listen(within(t, time.Hour), func(ctx context.Context, _ *Delivery) error {
				<-ctx.Done()
				cause = context.Cause(ctx)
				return ctx.Err()
			})
			if !asked {
				assert.ErrorIs(t, cause, context.DeadlineExceeded)
				return
			}
			assert.ErrorIs(t, cause, ErrStale)
			assert.Contains(t, receive(t, consume(t, n, deadLetters, ConsumerConfig{}), "a").DeadReason, "not acknowledged in time")
		})
	}
}

func TestBatchHandlersContextEndsWithTheFirstLeaseThatIsOpen(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{}, "orders"))
		send(t, n, orders, "a", "b", "c")
		c := consume(t, n, orders, ConsumerConfig{CancelWhenStale: true})
		err := c.ListenBatch(within(t, time.Hour), BatchConfig{}, func(ctx context.Context, b Batch) error {
			assert.NoError(t, b[0].Ack(ctx))
			assert.NoError(t, b.Extend(ctx, time.Minute))
			assert.NoError(t, b[1].Extend(ctx, 2*time.Minute))
			goesStale(ctx, t, time.Minute)
			return c.Close()
		})
		assert.ErrorIs(t, err, net.ErrClosed)
	})
}

// If each Extend looked at every context, this would take minutes.
func TestExtendCostsNoMoreAmongManyContexts(t *testing.T) {
	const count = 3 * maxBatchSize
	n := start(t, Config{Resources: queues(QueueConfig{AckTimeout: -1}, "orders")})
	for range count {
		_, err := n.SendAsync(t.Context(), orders, codec.Text("a"))
		require.NoError(t, err)
	}
	c := consume(t, n, orders, ConsumerConfig{})
	var all Batch
	for len(all) < count {
		b, err := c.ReceiveBatch(soon(t), BatchConfig{Size: maxBatchSize})
		require.NoError(t, err)
		all = append(all, b...)
	}
	for _, d := range all {
		untilStale(t, d)
	}
	ctx := within(t, time.Minute)
	for _, d := range all {
		require.NoError(t, d.Extend(ctx, time.Hour))
	}
}

func TestShorterLeaseEndsEachContextOfItsDeliveryAndNoOther(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{}, "orders"))
		send(t, n, orders, "a", "b")
		c := consume(t, n, orders, ConsumerConfig{})
		b := receiveBatch(t, c, BatchConfig{Size: 2}, "a", "b")
		both, cancel := b.UntilStale(t.Context())
		defer cancel()
		first, second := untilStale(t, b[0]), untilStale(t, b[1])
		require.NoError(t, b[1].Extend(soon(t), time.Second))
		goesStale(second, t, time.Second)
		goesStale(both, t, 0)
		goesStale(first, t, 29*time.Second)
		assert.Empty(t, c.watches)
	})
}

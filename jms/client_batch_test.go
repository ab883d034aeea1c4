package jms

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func countTo(count int) (texts []string) {
	for i := range count {
		texts = append(texts, strconv.Itoa(i))
	}
	return texts
}

func textsOf(t *testing.T, b Batch) (texts []string) {
	for _, d := range b {
		texts = append(texts, text(t, d.Message))
	}
	return texts
}

func receiveBatch(t *testing.T, c *Consumer, cfg BatchConfig, want ...string) Batch {
	t.Helper()
	b, err := c.ReceiveBatch(within(t, time.Hour), cfg)
	require.NoError(t, err)
	require.Equal(t, want, textsOf(t, b))
	return b
}

// A syncCounter is a disk whose syncs take a moment, and are counted.
type syncCounter struct {
	*disk
	syncs atomic.Int64
}

func (d *syncCounter) Sync() error {
	d.syncs.Add(1)
	time.Sleep(time.Millisecond)
	return nil
}

func TestBatchWaitsForItsFirstMessageAndThenUpToWait(t *testing.T) {
	for _, prefetch := range []int{0, -1} {
		testenv.Bubble(t, func(t *testing.T) {
			home, n := pair(t, queues(QueueConfig{AckTimeout: time.Second}, "orders"))
			c, cfg, began := consume(t, n, orders, ConsumerConfig{Prefetch: prefetch}), BatchConfig{Size: 3, Wait: 10 * time.Second}, time.Now()
			time.AfterFunc(time.Minute, func() { send(t, home, orders, "a") })
			time.AfterFunc(time.Minute+9*time.Second, func() { send(t, home, orders, "b") })
			b := receiveBatch(t, c, cfg, "a", "b")
			assert.Equal(t, time.Minute+cfg.Wait, time.Since(began))
			assert.NoError(t, b.Ack(soon(t)), "the wait is no part of the AckTimeout")

			send(t, home, orders, "c", "d", "e", "f")
			began = time.Now()
			receiveBatch(t, c, cfg, "c", "d", "e")
			assert.Zero(t, time.Since(began), "a full batch does not wait")
		})
	}
}

func TestBatchIsSettledWithOneSync(t *testing.T) {
	for name, settle := range map[string]func(Batch, context.Context) error{"Ack": Batch.Ack, "Reject": Batch.Reject, "Return": Batch.Return} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				d := &syncCounter{disk: newDisk()}
				home := startOn(t, d, Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{}, "orders")})
				send(t, home, orders, countTo(50)...)
				b := receiveBatch(t, consume(t, join(t, home), orders, ConsumerConfig{}), BatchConfig{Size: 50}, countTo(50)...)
				time.Sleep(time.Second)
				before := d.syncs.Load()
				require.NoError(t, settle(b, soon(t)))
				assert.EqualValues(t, 1, d.syncs.Load()-before)
				want := map[string][2]int64{"Ack": {0, 0}, "Reject": {50, 50}, "Return": {50, 0}}[name]
				q := queueStats(home, "orders")
				assert.Equal(t, want, [2]int64{q.Messages, q.Delayed})
				assert.Zero(t, q.Unacknowledged)
			})
		})
	}
}

// roundsOf returns how often c's homes have sent it messages, or been given them back.
func roundsOf(c *Consumer) uint64 {
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	return c.fetchChanges
}

func TestBatchIsFetchedInOneRoundTripAndNothingAheadOfIt(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders"))
		send(t, n, orders, countTo(150)...)
		c := consume(t, n, orders, ConsumerConfig{Prefetch: -1})
		receiveBatch(t, c, BatchConfig{}, countTo(100)...)
		synctest.Wait()
		assert.EqualValues(t, 1, roundsOf(c))
		assert.Equal(t, 100, queueStats(home, "orders").Unacknowledged)

		receiveBatch(t, c, BatchConfig{}, countTo(150)[100:]...)
		send(t, n, orders, "later")
		synctest.Wait()
		assert.Equal(t, 150, queueStats(home, "orders").Unacknowledged, "a short batch leaves no credit behind")
	})
}

func TestBatchIsBoundedInBytes(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{}, "orders"))
		small, large := strings.Repeat("s", 1000), strings.Repeat("l", 5000)
		send(t, n, orders, small, small, small, large)
		c, cfg, began := consume(t, n, orders, ConsumerConfig{}), BatchConfig{MaxBytes: 2500, Wait: time.Minute}, time.Now()
		receiveBatch(t, c, cfg, small, small)
		receiveBatch(t, c, cfg, small)
		receiveBatch(t, c, cfg, large)

		for range 4 {
			require.NoError(t, n.Send(soon(t), orders, codec.Bytes(make([]byte, 3<<20))))
		}
		b, err := c.ReceiveBatch(soon(t), BatchConfig{Wait: time.Minute})
		require.NoError(t, err)
		assert.Len(t, b, 2)
		assert.Zero(t, time.Since(began), "a batch with no room does not wait")
	})
}

func TestRunOfSmallBatchesDoesNotFetchLargeOnes(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{RetryDelay: -1}, "orders"))
		send(t, n, orders, countTo(50)...)
		c, cfg := consume(t, n, orders, ConsumerConfig{}), BatchConfig{Size: 50}
		require.NoError(t, receiveBatch(t, c, cfg, countTo(50)...).Reject(soon(t)))
		require.NoError(t, receiveBatch(t, c, cfg, "0").Ack(soon(t)))
		time.Sleep(time.Second) // it gives back the rest
		receiveBatch(t, c, cfg, "1")
		synctest.Wait()
		assert.Equal(t, 2, queueStats(home, "orders").Unacknowledged)
	})
}

func TestBatchRefusesWhatItCannotDo(t *testing.T) {
	n := start(t, Config{Resources: queues(QueueConfig{}, "orders")})
	c := consume(t, n, orders, ConsumerConfig{Prefetch: -1})
	for _, cfg := range []BatchConfig{{Size: -1}, {Size: 10_001}, {MaxBytes: -1}, {MaxBytes: 8<<20 + 1}, {Wait: -1}} {
		_, err := c.ReceiveBatch(soon(t), cfg)
		assert.ErrorIs(t, err, ErrInvalid, "%+v", cfg)
		assert.ErrorIs(t, c.ListenBatch(soon(t), cfg, nil), ErrInvalid, "%+v", cfg)
	}
	send(t, n, orders, "a", "b")
	mixed := Batch{receive(t, c, "a"), receive(t, consume(t, n, orders, ConsumerConfig{}), "b")}
	assert.ErrorIs(t, mixed.Ack(soon(t)), ErrInvalid)
	assert.NoError(t, Batch{}.Ack(soon(t)))
}

func TestBatchThatIsGivenUpCostsNoDelivery(t *testing.T) {
	for _, how := range []string{"context", "consumer", "node"} {
		t.Run(how, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				home, n := pair(t, queues(QueueConfig{MaxDeliveries: 1}, "orders"))
				send(t, n, orders, "a", "b")
				c, began := consume(t, n, orders, ConsumerConfig{}), time.Now()
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				time.AfterFunc(time.Second, map[string]func(){"context": cancel, "consumer": func() { _ = c.Close() }, "node": func() { _ = n.Close() }}[how])
				_, err := c.ReceiveBatch(ctx, BatchConfig{Wait: time.Minute})
				if how == "context" {
					require.ErrorIs(t, err, context.Canceled)
				} else {
					require.ErrorIs(t, err, net.ErrClosed)
				}
				assert.Equal(t, time.Second, time.Since(began))
				time.Sleep(time.Second)
				for _, d := range receiveBatch(t, consume(t, home, orders, ConsumerConfig{}), BatchConfig{}, "a", "b") {
					assert.Equal(t, 1, d.DeliveryCount)
				}
			})
		})
	}
}

func twoHomesOfOrders(t *testing.T) (first, second, client *Node) {
	first = startOn(t, newDisk(), Config{Bind: endpoint(t, "first"), Resources: queues(QueueConfig{}, "orders")})
	second = startOn(t, newDisk(), Config{Bind: endpoint(t, "second"), Resources: queues(QueueConfig{}, "orders")})
	return first, second, join(t, first, second)
}

func TestBatchSpansHomesAndOutlastsTheLossOfOne(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		first, second, n := twoHomesOfOrders(t)
		c := consume(t, n, orders, ConsumerConfig{})
		send(t, first, orders, "a")
		send(t, second, orders, "b")
		b, err := c.ReceiveBatch(soon(t), BatchConfig{})
		require.NoError(t, err)
		require.ElementsMatch(t, []string{"a", "b"}, textsOf(t, b))
		require.NoError(t, n.Disconnect(first.Endpoints()[0]))
		synctest.Wait()
		assert.ErrorIs(t, b.Ack(soon(t)), ErrStale)
		assert.ErrorIs(t, b.Ack(soon(t)), ErrStale, "a second try does not pass for success")
		assert.Equal(t, []string{"a"}, browse(t, first, orders))
		assert.Empty(t, browse(t, second, orders))
	})
}

func TestBatchBeingFilledForgetsWhatALostHomeSent(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		first, second, n := twoHomesOfOrders(t)
		send(t, first, orders, "lost")
		time.AfterFunc(time.Second, func() { assert.NoError(t, n.Disconnect(first.Endpoints()[0])) })
		time.AfterFunc(time.Minute, func() { send(t, second, orders, "a") })
		receiveBatch(t, consume(t, n, orders, ConsumerConfig{}), BatchConfig{Wait: 2 * time.Second}, "a")
		assert.Equal(t, 1, receive(t, consume(t, first, orders, ConsumerConfig{}), "lost").DeliveryCount)
	})
}

func TestTransactedBatchesComeFromEachHomeRoundRobin(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		first, second, n := twoHomesOfOrders(t)
		s := transacted(t, n)
		c := consume(t, s, orders, ConsumerConfig{Prefetch: -1})
		send(t, first, orders, "first", "first")
		send(t, second, orders, "second", "second")
		var last string
		for range 6 {
			b, err := c.ReceiveBatch(soon(t), BatchConfig{})
			require.NoError(t, err)
			require.NoError(t, s.Commit(soon(t)))
			texts := textsOf(t, b)
			require.Equal(t, []string{texts[0], texts[0]}, texts)
			require.NotEqual(t, last, texts[0])
			last = texts[0]
			send(t, map[string]*Node{"first": first, "second": second}[last], orders, texts...)
		}
	})
}

func TestReceivedBatchIsSettledAsItsSessionSays(t *testing.T) {
	for mode, want := range map[AckMode][2]int64{IndividualAck: {3, 1}, AutoAck: {0, 0}, DupsOK: {0, 0}, ClientAck: {3, 0}, Transacted: {3, 3}} {
		testenv.Bubble(t, func(t *testing.T) {
			home, n := pair(t, queues(QueueConfig{}, "orders"))
			send(t, n, orders, "a", "b", "c")
			b := receiveBatch(t, consume(t, newSession(t, n, SessionConfig{Mode: mode}), orders, ConsumerConfig{}), BatchConfig{}, "a", "b", "c")
			synctest.Wait()
			received := queueStats(home, "orders").Messages
			require.NoError(t, b[:2].Ack(soon(t)))
			assert.Equal(t, want, [2]int64{received, queueStats(home, "orders").Messages}, "mode %d", mode)
		})
	}
}

func TestBatchLeavesOutWhatIsSettledButNotWhatWasRecovered(t *testing.T) {
	for _, mode := range []AckMode{IndividualAck, ClientAck} {
		testenv.Bubble(t, func(t *testing.T) {
			_, n := pair(t, queues(QueueConfig{}, "orders"))
			send(t, n, orders, "a", "b", "c")
			s := newSession(t, n, SessionConfig{Mode: mode})
			c := consume(t, s, orders, ConsumerConfig{})
			b := receiveBatch(t, c, BatchConfig{}, "a", "b", "c")
			require.NoError(t, b[1].DeadLetter(soon(t), "bad"))
			require.NoError(t, b.Ack(soon(t)))
			assert.Empty(t, browse(t, n, orders))
			assert.Equal(t, []string{"b"}, browse(t, n, deadLetters))

			send(t, n, orders, "d")
			b = receiveBatch(t, c, BatchConfig{}, "d")
			if mode == ClientAck {
				require.NoError(t, s.Recover(soon(t)))
			} else {
				time.Sleep(time.Minute)
			}
			for range 2 {
				assert.ErrorIs(t, b.Ack(soon(t)), ErrStale)
			}
		})
	}
}

func TestMessageThatFailsItsBatchIsDeadLetteredAlone(t *testing.T) {
	for _, mode := range []AckMode{IndividualAck, AutoAck, DupsOK, ClientAck, Transacted} {
		testenv.Bubble(t, func(t *testing.T) {
			_, n := pair(t, queues(QueueConfig{MaxDeliveries: 2}, "orders"))
			send(t, n, orders, countTo(30)...)
			var handled []string
			c := consume(t, newSession(t, n, SessionConfig{Mode: mode}), orders, ConsumerConfig{})
			_ = c.ListenBatch(within(t, time.Minute), BatchConfig{Size: 10}, func(ctx context.Context, b Batch) error {
				texts := textsOf(t, b)
				if slices.Contains(texts, "15") {
					clear(b) // it is the handler's own
					return errors.New("poison")
				}
				handled = append(handled, texts...)
				if mode == ClientAck {
					return b.Ack(ctx)
				}
				return nil
			})
			assert.ElementsMatch(t, slices.Delete(countTo(30), 15, 16), handled, "mode %d", mode)
			assert.Equal(t, []string{"15"}, browse(t, n, deadLetters), "mode %d", mode)
			assert.Empty(t, browse(t, n, orders))
		})
	}
}

func TestHandlerMaySettlePartOfItsBatch(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{MaxDeliveries: 1}, "orders"))
		send(t, n, orders, "a", "b", "c", "d")
		_ = consume(t, n, orders, ConsumerConfig{}).ListenBatch(soon(t), BatchConfig{Size: 2}, func(ctx context.Context, b Batch) error {
			if text(t, b[0].Message) == "a" {
				return b[0].Reject(ctx)
			}
			return errors.Join(b[0].Ack(ctx), errors.New("the rest failed"))
		})
		assert.Equal(t, []string{"a", "d"}, browse(t, n, deadLetters))
		assert.Empty(t, browse(t, n, orders))
	})
}

func TestMessageThatCrashesABatchWorkerIsDeadLetteredAlone(t *testing.T) {
	for _, maxDeliveries := range []int{2, 4} {
		for _, concurrency := range []int{1, 4} {
			testenv.Bubble(t, func(t *testing.T) {
				home := startOn(t, newDisk(), Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{MaxDeliveries: maxDeliveries}, "orders")})
				send(t, home, orders, countTo(30)...)
				for crashes, crashed := 0, true; crashed; crashes++ {
					require.LessOrEqual(t, crashes, maxDeliveries+1)
					worker := join(t, home)
					ctx, stop := context.WithCancelCause(within(t, time.Hour))
					_ = consume(t, worker, orders, ConsumerConfig{Concurrency: concurrency}).ListenBatch(ctx, BatchConfig{Size: 5}, func(_ context.Context, b Batch) error {
						if slices.Contains(textsOf(t, b), "12") && ctx.Err() == nil {
							_ = worker.Disconnect(home.Endpoints()[0])
							stop(errCrashCut)
						}
						time.Sleep(time.Second)
						return nil
					})
					crashed = errors.Is(context.Cause(ctx), errCrashCut)
					stop(nil)
					require.NoError(t, worker.Close())
				}
				assert.Equal(t, []string{"12"}, browse(t, home, deadLetters))
				assert.Empty(t, browse(t, home, orders))
			})
		}
	}
}

func TestBatchWithAPossiblePoisonMessageWaitsForItsCountToBeSynced(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := &slowDisk{Store: newDisk()}
		home := suspected(t, d)
		require.NoError(t, home.Send(soon(t), orders, urgent("ordinary", 9)))
		c := consume(t, home, orders, ConsumerConfig{Prefetch: -1})
		sync := d.stall(t)
		_, err := c.ReceiveBatch(within(t, time.Second), BatchConfig{})
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		d.gate.Store(nil)
		sync <- nil
		for _, d := range receiveBatch(t, c, BatchConfig{}, "ordinary", "a") {
			assert.Equal(t, 1, d.DeliveryCount, "the call that gave up did not count")
		}
	})
}

func TestConcurrentHandlersGetFullBatches(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders"))
		for i, text := range countTo(40) {
			require.NoError(t, home.Send(soon(t), orders, codec.Text(text), Delay(time.Duration(i+1)*200*time.Millisecond)))
		}
		var mu sync.Mutex
		var got [][]string
		began := time.Now()
		_ = consume(t, n, orders, ConsumerConfig{Concurrency: 4}).ListenBatch(within(t, 9*time.Second), BatchConfig{Size: 10, Wait: 3 * time.Second}, func(_ context.Context, b Batch) error {
			mu.Lock()
			got = append(got, textsOf(t, b))
			mu.Unlock()
			time.Sleep(10 * time.Second)
			return nil
		})
		assert.Equal(t, slices.Collect(slices.Chunk(countTo(40), 10)), got)
		assert.Equal(t, 18*time.Second, time.Since(began))
		assert.Empty(t, browse(t, n, orders))
	})
}

func TestBatchAsksAgainForWhatMadeWayForAReturnedMessage(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{}, "orders"))
		send(t, n, orders, "a", "b")
		c, began := consume(t, n, orders, ConsumerConfig{}), time.Now()
		d := receive(t, c, "a")
		time.AfterFunc(time.Second, func() { assert.NoError(t, d.Return(soon(t))) })
		receiveBatch(t, c, BatchConfig{Size: 2, Wait: time.Minute}, "a", "b")
		assert.Equal(t, time.Second, time.Since(began))
	})
}

// handMadeHome links a peer to a new node, and has a consumer of orders attach to it.
// The peer is a home of the first release, whose operations the test writes.
func handMadeHome(t *testing.T, cfg ConsumerConfig) (c *Consumer, deliver func(envelopes ...[]byte)) {
	n := start(t, Config{Bind: endpoint(t, "client")})
	peer := dialRaw(t, n, wire.Greeting{Node: "old"})
	sendRaw(t, peer, wire.Op{Kind: wire.Homes, Add: []string{string(orders)}})
	require.NoError(t, n.WaitHome(soon(t), orders))
	opened := make(chan *Consumer)
	go func() {
		c, err := n.Consume(soon(t), orders, cfg)
		assert.NoError(t, err)
		opened <- c
	}()
	attach := awaitRaw(t, peer, wire.Attach)
	sendRaw(t, peer, wire.Op{Kind: wire.Reply, ID: attach.ID})
	return <-opened, func(envelopes ...[]byte) {
		awaitRaw(t, peer, wire.Credit)
		op := wire.Op{Kind: wire.Deliver, Consumer: attach.Consumer, Payloads: envelopes}
		for i := range envelopes {
			op.Attempts = append(op.Attempts, wire.Attempt{Tag: uint64(i + 1), Count: 1})
		}
		sendRaw(t, peer, op)
	}
}

func envelopeOfText(t *testing.T, text string) []byte {
	envelope, err := codec.Marshal(codec.Text(text))
	require.NoError(t, err)
	return envelope
}

func TestBatchLeavesOutAMessageThatCannotBeRead(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		c, deliver := handMadeHome(t, ConsumerConfig{})
		envelopes := [][]byte{envelopeOfText(t, "a"), []byte("\xc1"), envelopeOfText(t, "b")}
		go deliver(envelopes...)
		b, err := c.ReceiveBatch(within(t, time.Second), BatchConfig{Size: 3}) // this home does not answer the dead letter
		require.NoError(t, err)
		assert.Equal(t, []string{"a", "b"}, textsOf(t, b))
	})
}

func TestBatchOfAnOrderedQueueHasOneMessageOfEachGroup(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{Ordered: true}, "orders"))
		for _, text := range []string{"a1", "a2", "b1"} {
			require.NoError(t, n.Send(soon(t), orders, with(text, GroupID, int64(text[0]))))
		}
		c := consume(t, n, orders, ConsumerConfig{})
		require.NoError(t, receiveBatch(t, c, BatchConfig{}, "a1", "b1").Ack(soon(t)))
		receiveBatch(t, c, BatchConfig{}, "a2")
	})
}

func TestBatchesAndSinglesShareAConsumerWhoseLinksComeAndGo(t *testing.T) {
	for seed := range uint64(6) {
		testenv.Bubble(t, func(t *testing.T) {
			first, second, n := twoHomesOfOrders(t)
			homes, random := []*Node{first, second}, rand.New(rand.NewPCG(seed, 0))
			for _, home := range homes {
				require.NoError(t, home.DeclareQueue("orders", QueueConfig{MaxDeliveries: 1000}))
			}
			for _, text := range countTo(300) {
				require.NoError(t, homes[random.IntN(2)].Send(soon(t), orders, codec.Text(text), Delay(time.Duration(random.IntN(5000))*time.Millisecond)))
			}
			var handled sync.Map
			handle := func(ctx context.Context, b Batch) error {
				time.Sleep(rand.N(150 * time.Millisecond))
				switch rand.N(8) {
				case 0:
					return assert.AnError
				case 1:
					return b.Return(ctx)
				}
				for _, text := range textsOf(t, b) {
					handled.Store(text, true)
				}
				return nil
			}
			c, ctx := consume(t, n, orders, ConsumerConfig{Concurrency: 3, Prefetch: int(seed%3) - 1, CancelWhenStale: true}), within(t, 20*time.Minute)
			var listeners sync.WaitGroup
			listeners.Go(func() { _ = c.ListenBatch(ctx, BatchConfig{Size: 20, Wait: 300 * time.Millisecond}, handle) })
			listeners.Go(func() {
				_ = c.Listen(ctx, func(ctx context.Context, d *Delivery) error { return handle(ctx, Batch{d}) })
			})
			for range 8 {
				endpoint := homes[random.IntN(2)].Endpoints()[0]
				time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
				require.NoError(t, n.Disconnect(endpoint))
				require.NoError(t, n.Connect(endpoint))
			}
			listeners.Wait()
			for _, text := range countTo(300) {
				_, ok := handled.Load(text)
				require.True(t, ok, "seed %d, message %s", seed, text)
			}
			assert.Empty(t, browse(t, n, orders))
			assert.Empty(t, c.watches)
		})
	}
}

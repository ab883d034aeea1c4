package pattern_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func TestABatchHasWhatWaitsAndTakesPeersInRoundRobin(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pull, a, b := open(t, pattern.NewPull, defaults), open(t, pattern.NewPush, defaults), open(t, pattern.NewPush, defaults)
		link(t, anyInproc, pull, a, b)
		send(t, a, "a1")
		send(t, a, "a2", "more")
		send(t, a, "a3")
		synctest.Wait()
		send(t, b, "b1")
		synctest.Wait()

		batch := make([]socket.Msg, 3)
		for _, want := range [][][]string{{{"a1"}, {"b1"}, {"a2", "more"}}, {{"a3"}}} {
			n, err := pull.RecvBatch(patient(t), batch)
			require.NoError(t, err)
			require.Len(t, want, n)
			for i := range n {
				assert.Equal(t, want[i], texts(batch[i]))
			}
		}

		n, err := pull.RecvBatch(patient(t), nil)
		assert.Zero(t, n)
		assert.ErrorContains(t, err, "no room")
		_, err = pull.RecvBatch(within(t, 1), batch)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		require.NoError(t, pull.Close())
		_, err = pull.RecvMessageBatch(patient(t), make([]codec.Message, 1))
		assert.ErrorIs(t, err, net.ErrClosed)
	})
}

func TestABatchOfEnvelopesLosesNoMessageThatIsNotOne(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		router, dealer := open(t, pattern.NewRouter, defaults), open(t, pattern.NewDealer, socket.Config{Identity: "ann"})
		link(t, anyInproc, router, dealer)
		var good []string
		var bad [][]string
		for i := range 100 {
			if id := fmt.Sprint(i); i%30 == 1 {
				send(t, dealer, "hop", id)
				bad = append(bad, []string{"ann", "hop", id})
			} else {
				require.NoError(t, dealer.SendMessage(patient(t), &codec.Message{ID: id}))
				good = append(good, id)
			}
		}
		synctest.Wait()

		batch := make([]codec.Message, 200)
		routes, err := router.RecvMessageBatch(patient(t), batch)
		require.Len(t, routes, len(good))
		for i, route := range routes {
			assert.Equal(t, good[i], batch[i].ID)
			assert.Equal(t, frames("ann"), route)
		}
		var joined interface{ Unwrap() []error }
		require.ErrorAs(t, err, &joined)
		require.Len(t, joined.Unwrap(), len(bad))
		for i, err := range joined.Unwrap() {
			e, _ := errors.AsType[*pattern.EnvelopeError](err)
			assert.Equal(t, bad[i], texts(e.Msg))
		}
	})
}

func TestASubscribersBatchHasOnlyItsTopics(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pub, sub := open(t, pattern.NewPub, defaults), subscribed(t, defaults, "")
		link(t, anyInproc, pub, sub)
		require.NoError(t, pub.WaitSubscriber(patient(t), ""))
		envelope, err := codec.Marshal(&codec.Message{})
		require.NoError(t, err)
		for _, topic := range []string{"b", "a1", "b", "a2", "b"} {
			send(t, pub, topic, string(envelope))
		}
		synctest.Wait()
		require.NoError(t, errors.Join(sub.Subscribe("a"), sub.Unsubscribe("")))

		batch := make([]codec.Message, 5)
		n, err := sub.RecvMessageBatch(patient(t), batch)
		require.NoError(t, err)
		require.Equal(t, 2, n)
		assert.Equal(t, []string{"topic:a1", "topic:a2"}, []string{batch[0].Destination, batch[1].Destination})
	})
}

// An envelope is decoded from its block with no lock held, so the block must not
// be used again meanwhile.
func TestReceiversThatShareASocketGetEachEnvelopeWhole(t *testing.T) {
	eachTransport(t, func(t *testing.T, endpoint string) {
		const count = 4000
		bodyOf := func(i int) []byte {
			if i == count/2 {
				return bytes.Repeat([]byte{byte(i)}, 5<<20) // too large for a pooled block
			}
			return bytes.Repeat([]byte{byte(i)}, i*i%(1<<(i%18)))
		}
		push, pull := open(t, pattern.NewPush, defaults), open(t, pattern.NewPull, defaults)
		link(t, endpoint, pull, push)
		ctx, stop := context.WithCancel(patient(t))
		var left, receivers sync.WaitGroup
		left.Add(count)
		for _, size := range []int{1, 1, 7, 100} {
			receivers.Go(func() {
				batch := make([]codec.Message, size)
				for ctx.Err() == nil {
					n, _ := pull.RecvMessageBatch(ctx, batch)
					for i := range n {
						body, _ := batch[i].Bytes()
						assert.True(t, bytes.Equal(bodyOf(batch[i].DeliveryCount), body))
						left.Done()
					}
				}
			})
		}
		for i := range count {
			m := codec.Bytes(bodyOf(i))
			m.DeliveryCount = i
			require.NoError(t, push.SendMessage(ctx, m))
		}
		left.Wait()
		stop()
		receivers.Wait()
	})
}

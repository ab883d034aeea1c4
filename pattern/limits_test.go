package pattern_test

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func TestAPeerWithTooManySubscriptionsIsDisconnected(t *testing.T) {
	for text, cfg := range map[string]socket.Config{"MaxSubscriptions": {MaxSubscriptions: 50}, "MaxMemory": {MaxMemory: 15_000}} {
		testenv.Bubble(t, func(t *testing.T) {
			cfg, seen := watch(cfg)
			pub, good := open(t, pattern.NewPub, cfg), subscribed(t, defaults, "")
			greedy := dialAs(t, link(t, anyInproc, pub, good), "SUB")
			subscribe := func(from, to int) {
				var b []byte
				for i := from; i < to; i++ {
					b = zmtp.AppendSubscription(b, strconv.Itoa(i), true, false)
				}
				greedy.put(b)
				synctest.Wait()
			}
			subscribe(0, 50)
			subscribe(0, 50) // subscribing again costs nothing
			assert.Zero(t, seen.disconnects())
			subscribe(50, 100)
			assert.ErrorContains(t, seen.next(t, socket.Disconnected).Err, text)
			send(t, pub, "7")
			expect(t, good, "7")
		})
	}
}

func TestAConnectionPastTheLimitIsRefusedUntilThereIsRoom(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg, seen := watch(socket.Config{MaxConnections: 1})
		pull, first, second := open(t, pattern.NewPull, cfg), open(t, pattern.NewPush, defaults), open(t, pattern.NewPush, defaults)
		addr := link(t, anyInproc, pull, first)
		synctest.Wait()
		require.NoError(t, second.Connect(addr))
		send(t, second, "patient")
		assert.ErrorContains(t, seen.next(t, socket.Refused).Err, "MaxConnections")
		require.NoError(t, first.Close())
		expect(t, pull, "patient")
	})
}

func TestSilentClientsCannotLockOthersOut(t *testing.T) {
	for _, cfg := range []socket.Config{{MaxHandshakes: 3}, {MaxConnections: 3}} {
		testenv.Bubble(t, func(t *testing.T) {
			cfg, seen := watch(cfg)
			pull, good := open(t, pattern.NewPull, cfg), open(t, pattern.NewPush, defaults)
			addr := bind(t, pull, anyInproc)
			for range 3 {
				dialWire(t, addr)
			}
			require.NoError(t, good.Connect(addr))
			assert.ErrorIs(t, seen.next(t, socket.Refused).Err, socket.ErrLimit)
			require.NoError(t, pull.WaitPeers(within(t, 1), 1))
		})
	}
}

func TestPeersThatHoardUnfinishedMessagesGiveWayToAGoodOne(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg, seen := watch(socket.Config{MaxMessageSize: 16 << 20, MaxMemory: 24 << 20})
		pull, good := open(t, pattern.NewPull, cfg), open(t, pattern.NewPush, defaults)
		addr := link(t, anyInproc, pull, good)
		most := append(zmtp.AppendHeader(nil, 0, 16<<20), make([]byte, 11<<20)...)
		for range 6 {
			_, _ = dialAs(t, addr, "PUSH").Write(most)
			synctest.Wait()
		}
		require.NoError(t, good.Send(t.Context(), make([]byte, 6<<20)))
		assert.Len(t, recv(t, pull).Frames[0], 6<<20)

		assert.ErrorContains(t, seen.next(t, socket.Disconnected).Err, "MaxMemory")
		synctest.Wait()
		assert.Equal(t, socket.Drops{OverLimit: 5}, pull.Stats().In.Dropped)
	})
}

func TestAClaimedSizeReservesNoMemory(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pull := open(t, pattern.NewPull, socket.Config{MaxMemory: 1})
		dialAs(t, bind(t, pull, anyInproc), "PUSH").put(zmtp.AppendHeader(nil, 0, 200<<20))
		synctest.Wait()
		assert.Len(t, pull.Stats().Peers, 1)
	})
}

func TestUnreadMessagesOfAllPeersAreBoundedTogether(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		const peers, each = 20, 3
		pull := open(t, pattern.NewPull, socket.Config{MaxMessageSize: 2 << 20, MaxMemory: 15 << 20})
		addr := bind(t, pull, anyInproc)
		for range peers {
			push := open(t, pattern.NewPush, defaults)
			join(t, addr, pull, push)
			sendNumbered(t, push, 0, each, 300_000)
			synctest.Wait()
		}
		assert.Less(t, pull.Stats().In.QueuedBytes, uint64(6<<20))
		assert.Len(t, receiveAll(pull), peers*each)
	})
}

func TestASlowReceiverDisconnectsNoHonestSender(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		const peers, each = 30, 3
		pull := open(t, pattern.NewPull, socket.Config{MaxMessageSize: 2 << 20, MaxMemory: 12 << 20})
		addr := bind(t, pull, anyInproc)
		for range peers {
			push := open(t, pattern.NewPush, defaults)
			join(t, addr, pull, push)
			sendNumbered(t, push, 0, each, 1<<20)
			synctest.Wait()
		}
		for range peers * each {
			recv(t, pull)
		}
		assert.Zero(t, pull.Stats().In.Dropped)
	})
}

func TestAMessageOfTheLargestSizeFitsTheSmallestBudget(t *testing.T) {
	for _, size := range []int{2500 << 10, 8 << 20} {
		router := open(t, pattern.NewRouter, socket.Config{MaxMessageSize: size, MaxMemory: size})
		dealer := open(t, pattern.NewDealer, socket.Config{Identity: "a"})
		link(t, anyInproc, router, dealer)
		sendNumbered(t, dealer, 0, 2, size)
		recv(t, router).Frames[0][0] = 'b' // the caller owns all of it
		assert.Equal(t, "a", string(recv(t, router).Frames[0]))
	}
}

func TestRequestsHeldForADeafClientStarveNoOther(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		rep := open(t, pattern.NewRep, socket.Config{QueueBytes: 2 << 20, MaxMessageSize: 1 << 20, MaxMemory: 3 << 20})
		deaf, req := open(t, pattern.NewDealer, socket.Config{QueueMessages: 1}), open(t, pattern.NewReq, defaults)
		link(t, anyInproc, rep, deaf, req)
		serve(t, rep, echo)
		fill(deaf, 200_000, nil)
		require.Greater(t, rep.Stats().In.QueuedBytes, uint64(1<<20))
		large := string(make([]byte, 800_000))
		ask(t, req, large, large)
	})
}

func TestLargeMessagesThatDoNotFitTogetherArriveOneAfterAnother(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		const peers, size = 6, 8 << 20
		pull := open(t, pattern.NewPull, socket.Config{MaxMessageSize: size, MaxMemory: 12 << 20})
		addr := bind(t, pull, anyInproc)
		for range peers {
			w := dialAs(t, addr, "PUSH")
			spawn(t, func() {
				_, _ = w.Write(zmtp.AppendHeader(nil, 0, size))
				for range 8 {
					time.Sleep(100 * time.Millisecond)
					_, _ = w.Write(make([]byte, size/8))
				}
			})
		}
		for range peers {
			assert.Len(t, recv(t, pull).Frames[0], size)
		}
	})
}

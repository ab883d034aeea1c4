package pattern_test

import (
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func TestAPeerWithTooManySubscriptionsIsDisconnected(t *testing.T) {
	for text, cfg := range map[string]socket.Config{"MaxSubscriptions": {MaxSubscriptions: 50}, "MaxMemory": {MaxMemory: 15_000}} {
		synctest.Test(t, func(t *testing.T) {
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
			subscribe(0, 50) // repeats cost nothing
			assert.Zero(t, seen.count(socket.Disconnected))
			subscribe(50, 100)
			assert.ErrorContains(t, seen.next(t, socket.Disconnected).Err, text)
			send(t, pub, "7")
			expect(t, good, "7")
		})
	}
}

func TestAConnectionPastTheLimitIsRefusedUntilThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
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
		synctest.Test(t, func(t *testing.T) {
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
	synctest.Test(t, func(t *testing.T) {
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
	synctest.Test(t, func(t *testing.T) {
		pull := open(t, pattern.NewPull, socket.Config{MaxMemory: 1})
		dialAs(t, bind(t, pull, anyInproc), "PUSH").put(zmtp.AppendHeader(nil, 0, 200<<20))
		synctest.Wait()
		assert.Len(t, pull.Stats().Peers, 1)
	})
}

func TestUnreadMessagesOfAllPeersAreBoundedTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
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
		assert.Len(t, drain(pull), peers*each)
	})
}

package pattern_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func TestRouterAddressesPeersByIdentity(t *testing.T) {
	eachTransport(t, func(t *testing.T, endpoint string) {
		router := open(t, pattern.NewRouter, defaults)
		named, anonymous := open(t, pattern.NewDealer, socket.Config{Identity: "ann"}), open(t, pattern.NewDealer, defaults)
		link(t, endpoint, router, named, anonymous)

		send(t, named, "hi", "")
		assert.Equal(t, "ann", expect(t, router, "ann", "hi", "").Peer.Identity)
		send(t, anonymous, "who?")
		m := recv(t, router)
		assert.Len(t, m.Frames[0], 5)
		assert.Equal(t, m.Peer.Identity, string(m.Frames[0]))

		send(t, router, m.Peer.Identity, "you")
		send(t, router, "ann", "ann's")
		expect(t, anonymous, "you")
		expect(t, named, "ann's")
		assert.ErrorIs(t, router.Send(t.Context(), frames("bob", "x")...), socket.ErrUnknownPeer)
		assert.ErrorContains(t, router.Send(t.Context(), frames("ann")...), "at least one more frame")
	})
}

func TestRouterWaitsOnlyInTheCallForAFullPeer(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		router := open(t, pattern.NewRouter, socket.Config{QueueMessages: 5})
		full := open(t, pattern.NewDealer, socket.Config{Identity: "full", QueueMessages: 5})
		free := open(t, pattern.NewDealer, socket.Config{Identity: "free"})
		link(t, anyInproc, router, full, free)
		fill(router, 10_000, []byte("full"))
		blocked := spawn(t, func() {
			assert.ErrorIs(t, router.Send(t.Context(), frames("full", "x")...), socket.ErrUnknownPeer)
		})
		synctest.Wait()
		send(t, router, "free", "x")
		expect(t, free, "x")

		queued := router.Stats().Peers[0].Out.Queued
		require.NoError(t, full.Close())
		<-blocked
		synctest.Wait()
		dropped := router.Stats().Out.Dropped
		assert.Equal(t, queued, dropped.Disconnected+dropped.Partial)
	})
}

func TestARestartedRouterKnowsADealersIdentity(t *testing.T) {
	cfg, seen := watch(socket.Config{Identity: "ann"})
	first, dealer := open(t, pattern.NewRouter, defaults), open(t, pattern.NewDealer, cfg)
	addr := link(t, anyTCP, first, dealer)
	require.NoError(t, first.Close())
	seen.next(t, socket.Disconnected)
	send(t, dealer, "still here")

	second := open(t, pattern.NewRouter, defaults)
	bind(t, second, addr)
	expect(t, second, "ann", "still here")
	send(t, second, "ann", "welcome back")
	expect(t, dealer, "welcome back")
}

func TestAnIdentityInUseIsRefusedOrHandedOver(t *testing.T) {
	for _, handover := range []bool{false, true} {
		testenv.Bubble(t, func(t *testing.T) {
			cfg, seen := watch(socket.Config{Handover: handover})
			router, dealer := open(t, pattern.NewRouter, cfg), open(t, pattern.NewDealer, socket.Config{Identity: "ann"})
			addr := bind(t, router, anyInproc)
			halfOpen := dialWire(t, addr).shake(zmtp.Greeting{}, zmtp.Metadata{SocketType: "DEALER", Identity: "ann"})
			require.NoError(t, dealer.Connect(addr))
			send(t, dealer, "new")

			if handover {
				assert.ErrorContains(t, seen.next(t, socket.Disconnected).Err, "handed over")
			} else {
				e := seen.next(t, socket.Refused)
				assert.ErrorIs(t, e.Err, socket.ErrRejected)
				assert.Equal(t, "ann", e.Peer.Identity)
				assert.Empty(t, waiting(router))
				require.NoError(t, halfOpen.Close())
			}
			expect(t, router, "ann", "new")
			send(t, router, "ann", "to the new one")
			expect(t, dealer, "to the new one")
		})
	}
}

func TestProbeIntroducesASocketToARouter(t *testing.T) {
	server, client := open(t, pattern.NewRouter, defaults), open(t, pattern.NewRouter, socket.Config{Identity: "c", Probe: true})
	link(t, anyTCP, server, client)
	expect(t, server, "c", "")
}

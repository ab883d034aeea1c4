package pattern_test

import (
	"bytes"
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func TestEventsAndMessagesNameTheSamePeer(t *testing.T) {
	cfg, seen := watch(defaults)
	router, dealer := open(t, pattern.NewRouter, cfg), open(t, pattern.NewDealer, socket.Config{Identity: "ann\n"})
	addr := link(t, anyTCP, router, dealer)
	send(t, dealer, "hi")
	peer := recv(t, router).Peer
	require.NoError(t, dealer.Close())

	assert.Equal(t, socket.Peer{Endpoint: addr, Address: peer.Address, Type: "DEALER", Identity: "ann\n"}, *peer)
	assert.Same(t, peer, seen.next(t, socket.Connected).Peer)
	e := seen.next(t, socket.Disconnected)
	assert.Same(t, peer, e.Peer)
	assert.Equal(t, addr+": disconnected "+peer.Address+` (identity "ann\n"): the peer closed the connection: EOF`, e.String())
}

func TestStatsFollowMessagesPerSocketAndPerPeer(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pull, a, b := open(t, pattern.NewPull, defaults), open(t, pattern.NewPush, defaults), open(t, pattern.NewPush, defaults)
		link(t, anyInproc, pull, a, b)
		sendNumbered(t, a, 0, 3, 10)
		recv(t, pull)
		sendNumbered(t, b, 0, 1, 10)
		synctest.Wait()

		assert.Equal(t, socket.Flow{Accepted: 3, Delivered: 3, DeliveredBytes: 36}, a.Stats().Out)
		stats := pull.Stats()
		assert.Equal(t, socket.Flow{Accepted: 4, Delivered: 1, DeliveredBytes: 12, Queued: 3, QueuedBytes: 36}, stats.In)
		assert.Equal(t, socket.Flow{Accepted: 1, Queued: 1, QueuedBytes: 12}, stats.Peers[1].In)
		require.NoError(t, pull.Close())
		assert.Equal(t, socket.Flow{Accepted: 4, Delivered: 1, DeliveredBytes: 12, Dropped: socket.Drops{Closed: 3}}, pull.Stats().In)
	})
}

func TestEventsAndDropsAreLogged(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var log bytes.Buffer
		router := open(t, pattern.NewRouter, socket.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		dealer := open(t, pattern.NewDealer, socket.Config{Identity: "a\nlevel=ERROR"})
		link(t, anyInproc, router, dealer)
		send(t, dealer, "unread")
		synctest.Wait()
		require.NoError(t, router.Close())

		assert.Regexp(t, `level=INFO msg=connected socket=ROUTER .* identity="a\\nlevel=ERROR"`, log.String())
		assert.Contains(t, log.String(), `level=WARN msg="messages dropped at close" socket=ROUTER unwritten=0 unread=1`)
	})
}

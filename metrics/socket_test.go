package metrics

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func TestASocketsMetricsFollowItsMessages(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pub, sub := pattern.NewPub(socket.Config{}), pattern.NewSub(socket.Config{})
		defer pub.Close()
		defer sub.Close()
		endpoint, err := pub.Bind("inproc://metrics-pub")
		require.NoError(t, err)
		require.NoError(t, sub.Connect(endpoint))
		require.NoError(t, sub.Subscribe("a"))
		synctest.Wait()
		for _, text := range []string{"a1", "a2", "a3", "b"} {
			require.NoError(t, pub.Send(t.Context(), []byte(text)))
		}
		synctest.Wait()
		_, err = sub.Recv(t.Context())
		require.NoError(t, err)

		assert.Subset(t, scrape(t, Socket("pub", pub)), series{
			"skein_socket_peers": 1, "skein_socket_subscriptions": 1,
			"skein_socket_accepted_total out": 4, "skein_socket_delivered_total out": 3,
			"skein_socket_delivered_bytes_total out": 12, "skein_socket_dropped_total out no_peer": 1,
		})
		assert.Subset(t, scrape(t, Socket("sub\xff", sub)), series{
			"skein_socket_delivered_total in": 1, "skein_socket_queued_messages in": 2, "skein_socket_accepted_total out": 0,
		})
	})
}

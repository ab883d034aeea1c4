package rpcmetrics

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/socket"
)

func TestCallsThatReachNoInterceptorShowAsTheSocketsDrops(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p := newPair(t, rpc.ServerConfig{Socket: socket.Config{MaxHandlers: 1}, MaxWaiting: 1})
		start := func() context.CancelFunc {
			ctx, cancel := context.WithCancel(t.Context())
			go func() { _, _ = wait.Call(ctx, p.client, struct{}{}) }()
			synctest.Wait()
			return cancel
		}
		cancelRunning, cancelQueued := start(), start()
		_, err := wait.Call(t.Context(), p.client, struct{}{})
		assert.Equal(t, rpc.ResourceExhausted, rpc.CodeOf(err))
		cancelQueued()
		synctest.Wait()
		cancelRunning()
		synctest.Wait()

		assert.Subset(t, scrape(t, Socket("test", p.server), "skein_socket_dropped_total"), series{"in full": 1, "in unwanted": 1})
		assert.Equal(t, series{"ok unary Wait": 0, "canceled unary Wait": 1}, scrape(t, p.servers, "skein_rpc_server_calls_total"))
	})
}

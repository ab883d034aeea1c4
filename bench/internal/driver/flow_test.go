// Under the race detector sync.Pool discards buffers at random, which allocates.

//go:build !race

package driver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/bench/internal/workload"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func TestAMessageIsSentAndCheckedWithoutAllocating(t *testing.T) {
	push, pull := pattern.NewPush(socket.Config{}), pattern.NewPull(socket.Config{})
	defer push.Close()
	defer pull.Close()
	addr, err := push.Bind("inproc://*")
	require.NoError(t, err)
	require.NoError(t, pull.Connect(addr))

	for _, envelope := range []bool{false, true} {
		w := small(workload.PushPull)
		w.Count, w.Envelope = 0, envelope
		ctx, out, in := t.Context(), startProducer(w, push), newConsumer(w, pull, new(watchdog))
		assert.Zero(t, testing.AllocsPerRun(1000, func() {
			_, _ = out.send(ctx)
			_, _ = in.recv(ctx)
		}))
		out.stop()
		assert.Equal(t, uint64(1001), in.Count())
	}
}

// BenchmarkRow runs both sides of a 64-byte row in one process, for profiling.
func BenchmarkRow(b *testing.B) {
	for _, name := range workload.Patterns {
		for _, endpoint := range []string{"tcp://127.0.0.1:*", "inproc://*"} {
			b.Run(name+"/"+Transport(endpoint), func(b *testing.B) {
				w := small(name)
				w.Transport, w.Count, w.InFlight, w.Callers = Transport(endpoint), int64(b.N), 64, 64
				_, err := connect(b, listen(b, endpoint)).Measure(b.Context(), w)
				require.NoError(b, err)
			})
		}
	}
}

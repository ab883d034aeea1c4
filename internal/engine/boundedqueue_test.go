package engine

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

func TestBoundedQueueAgreesWithASliceUnderEveryPolicy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 4
		policy := socket.Overflow(rapid.IntRange(int(socket.Wait), int(socket.KeepLatest)).Draw(t, "policy"))
		l := boundedQueue{maxMsgs: limit, maxSize: 1 << 30, policy: policy}
		var model [][]byte
		var serial byte
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				serial++
				topic := []byte{rapid.ByteRange(0, 5).Draw(t, "topic")}
				size := rapid.SampledFrom([]int{1, 300, 70_000}).Draw(t, "size")
				wire := zmtp.AppendMessage(nil, [][]byte{topic, bytes.Repeat([]byte{serial}, size)})
				switch b := blockOf(wire, 1); rapid.IntRange(0, 2).Draw(t, "way") {
				case 0:
					l.putWire(wire)
				case 1:
					l.putAll(b)
				default:
					l.put(nil, len(wire), b)
					b.release()
				}
				same := slices.IndexFunc(model, func(m []byte) bool { return bytes.Equal(topicOf(m), topic) })
				switch {
				case policy == socket.KeepLatest && same >= 0:
					model[same] = wire
				case policy == socket.Wait || len(model) < limit:
					model = append(model, wire)
				case policy != socket.DropNewest:
					model = append(model[1:], wire)
				}
			},
			"take": func(t *rapid.T) {
				if len(model) > 0 {
					b := l.popBatch()
					require.True(t, bytes.Equal(slices.Concat(model[:b.msgs]...), b.bytes()))
					model = model[b.msgs:]
					l.count.Delivered += uint64(b.msgs)
					b.release()
				}
			},
			"": func(t *rapid.T) {
				f := l.flow()
				require.Len(t, model, l.msgs)
				require.Equal(t, len(slices.Concat(model...)), l.size)
				require.Equal(t, f.Accepted, f.Delivered+f.Queued+f.Dropped.Total())
			},
		})
	})
}

func TestBlocksHoldWhatWasAskedAndReturnToTheirOwnClass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := 1<<rapid.IntRange(0, maxClass).Draw(t, "power") + rapid.SampledFrom([]int{-1, 0, 1, slack, slack + 1}).Draw(t, "offset")
		require.GreaterOrEqual(t, blockSize(n), n)
		require.Equal(t, n <= maxPooled, classOf(n) <= maxClass)
		require.Equal(t, classOf(n), classOf(blockSize(n)))
	})
}

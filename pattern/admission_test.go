package pattern_test

import (
	"fmt"
	"slices"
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

const mebibyte = 1 << 20

// split returns a message of size bytes, in count frames.
func split(size, count int) [][]byte {
	return slices.Repeat([][]byte{make([]byte, size/count)}, count)
}

// trickle writes b at 10 MiB/s, so that the messages of several peers overlap.
func (w wire) trickle(b []byte) {
	for piece := range slices.Chunk(b, mebibyte/10) {
		time.Sleep(10 * time.Millisecond)
		if _, err := w.Write(piece); err != nil {
			return
		}
	}
}

func TestLargeMultipartMessagesThatDoNotFitTogetherArriveOneAfterAnother(t *testing.T) {
	const peers, each, size = 6, 2, 8 * mebibyte
	for name, message := range map[string][][]byte{
		"large frames":     split(size, 8),
		"small frames":     split(size, 8192),
		"large frame last": {make([]byte, mebibyte), make([]byte, size-mebibyte)},
		"empty frame last": {make([]byte, size), nil},
	} {
		for _, memory := range []int{size, 2 * size} {
			t.Run(fmt.Sprint(name, "/", memory), func(t *testing.T) {
				testenv.Bubble(t, func(t *testing.T) {
					pull := open(t, pattern.NewPull, socket.Config{MaxMessageSize: size, MaxMemory: memory})
					addr, stream := bind(t, pull, anyInproc), slices.Repeat(zmtp.AppendMessage(nil, message), each)
					for range peers {
						w := dialAs(t, addr, "PUSH")
						spawn(t, func() { w.trickle(stream) })
					}
					for range peers * each {
						assert.Len(t, recv(t, pull).Frames, len(message))
					}
				})
			})
		}
	}
}

func TestAStalledLargeMessageHoldsOthersUpOnlyOnce(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pull, push := open(t, pattern.NewPull, socket.Config{MaxMessageSize: 8 * mebibyte, MaxMemory: 12 * mebibyte}), open(t, pattern.NewPush, defaults)
		stalled := dialAs(t, link(t, anyInproc, pull, push), "PUSH")
		message := zmtp.AppendMessage(nil, split(8*mebibyte, 8))
		stalled.put(message[:5*mebibyte])
		synctest.Wait()

		start := time.Now()
		for range 20 {
			require.NoError(t, push.Send(t.Context(), split(mebibyte, 4)...))
			assert.Len(t, recv(t, pull).Frames, 4)
		}
		assert.Less(t, time.Since(start), 300*time.Millisecond, "on the fake clock")
		stalled.put(message[5*mebibyte:])
		assert.Len(t, recv(t, pull).Frames, 8)
	})
}

func TestNewLargeMessagesQueueBehindOneThatWaits(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pull, push := open(t, pattern.NewPull, socket.Config{MaxMessageSize: 8 * mebibyte, MaxMemory: 8 * mebibyte}), open(t, pattern.NewPush, defaults)
		addr, single := link(t, anyInproc, pull, push), zmtp.AppendMessage(nil, split(2*mebibyte, 1))
		slow := dialAs(t, addr, "PUSH")
		spawn(t, func() { slow.trickle(single) })
		time.Sleep(100 * time.Millisecond)
		require.NoError(t, push.Send(t.Context(), split(mebibyte, 4)...)) // it may have 8 MiB, so it waits
		synctest.Wait()
		late := dialAs(t, addr, "PUSH")
		spawn(t, func() { _, _ = late.Write(single) }) // this would fit at once
		synctest.Wait()
		assert.Zero(t, pull.Stats().In.Accepted)
		for range 3 {
			recv(t, pull)
		}
	})
}

func TestAMuchSmallerMessagePassesThoseThatWait(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pull, push := open(t, pattern.NewPull, socket.Config{MaxMessageSize: 8 * mebibyte, MaxMemory: 12 * mebibyte}), open(t, pattern.NewPush, defaults)
		addr, large := link(t, anyInproc, pull, push), zmtp.AppendMessage(nil, split(8*mebibyte, 1))
		for range 2 {
			w := dialAs(t, addr, "PUSH")
			spawn(t, func() { w.trickle(large) })
			time.Sleep(300 * time.Millisecond)
		}
		require.NoError(t, push.Send(t.Context(), make([]byte, mebibyte/2)))
		for _, size := range []int{mebibyte / 2, 8 * mebibyte, 8 * mebibyte} {
			assert.Equal(t, size, len(recv(t, pull).Frames[0])) //nolint:testifylint // Len would print the frame
		}
	})
}

package pattern_test

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// receiveAll returns the numbers of the messages that reach pull inside a bubble.
func receiveAll(pull interface{ TryRecv() (socket.Msg, error) }) (numbers []int) {
	for {
		m, err := pull.TryRecv()
		if err != nil {
			synctest.Wait()
			if m, err = pull.TryRecv(); err != nil {
				return numbers
			}
		}
		numbers = append(numbers, numberOf(m.Frames[len(m.Frames)-1]))
	}
}

func series(from, to int) (numbers []int) {
	for i := from; i < to; i++ {
		numbers = append(numbers, i)
	}
	return numbers
}

// fill sends numbered messages until the socket has no room, inside a bubble,
// and returns how many it took.
func fill(s interface{ TrySend(...[]byte) error }, size int, route ...[]byte) (n int) {
	for ; ; n++ {
		synctest.Wait()
		if s.TrySend(append(route, numbered(n, size))...) != nil {
			return n
		}
	}
}

func TestMessagesOfEverySizeArriveIntact(t *testing.T) {
	eachTransport(t, func(t *testing.T, endpoint string) {
		pull, push := open(t, pattern.NewPull, defaults), open(t, pattern.NewPush, defaults)
		link(t, endpoint, pull, push)
		sizes := []int{0, 1, 255, 256, 65_536, 131_073, 1 << 20, 5 << 20, 7}
		data := bytes.Repeat([]byte("0123456789abc"), 1<<19)
		spawn(t, func() {
			for _, size := range sizes {
				assert.NoError(t, push.Send(patient(t), data[:size], nil, data[1:1+size/2]))
			}
		})
		var m socket.Msg
		for _, size := range sizes {
			require.NoError(t, pull.RecvInto(patient(t), &m))
			require.True(t, slices.EqualFunc([][]byte{data[:size], nil, data[1 : 1+size/2]}, m.Frames, bytes.Equal), "size %d", size)
			assert.Equal(t, "PUSH", m.Peer.Type)
		}
	})
}

func TestSmallMessagesFromRecvStayTheCallersOwn(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pull, push := open(t, pattern.NewPull, defaults), open(t, pattern.NewPush, defaults)
		link(t, anyInproc, pull, push)
		sendNumbered(t, push, 0, 300, 0)
		var kept []socket.Msg
		for range 100 {
			kept = append(kept, recv(t, pull))
		}
		for i := 0; i < len(kept); i += 2 {
			kept[i].Frames[0] = append(kept[i].Frames[0], "spills over?"...)
			kept[i].Frames = append(kept[i].Frames, nil)
			require.NoError(t, pull.RecvInto(t.Context(), &kept[i]))
		}
		for i := 1; i < len(kept); i += 2 {
			assert.Equal(t, [][]byte{numbered(i, 0)}, kept[i].Frames)
		}
	})
}

func TestASmallMessageKeepsNoLargeOneAlive(t *testing.T) {
	for _, size := range []int{1 << 20, 8 << 20} {
		pull, push := open(t, pattern.NewPull, defaults), open(t, pattern.NewPush, defaults)
		link(t, anyInproc, pull, push)
		sendNumbered(t, push, 0, 2, 0)
		sendNumbered(t, push, 2, 3, size)
		kept, reused := recv(t, pull), recv(t, pull)
		require.NoError(t, pull.RecvInto(patient(t), &reused))
		large := weak.Make(&reused.Frames[0][0])
		reused = socket.Msg{}
		runtime.GC()
		freed := large.Value() == nil // to print it would take long
		assert.True(t, freed, "a message of %d bytes is still in memory", size)
		runtime.KeepAlive(kept)
	}
}

func TestReadingResumesOnceTheQueueIsHalfEmpty(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pull, push := open(t, pattern.NewPull, socket.Config{QueueMessages: 10}), open(t, pattern.NewPush, defaults)
		link(t, anyInproc, pull, push)
		for i := range 11 {
			sendNumbered(t, push, i, i+1, 0)
			synctest.Wait()
		}
		require.EqualValues(t, 10, pull.Stats().In.Accepted)
		expectNumbered(t, pull, 0, 5)
		synctest.Wait()
		assert.EqualValues(t, 11, pull.Stats().In.Accepted)
	})
}

func TestMessagesSentBeforeThePeerBindsArriveInOrder(t *testing.T) {
	eachTransport(t, func(t *testing.T, endpoint string) {
		if endpoint == "ipc://*" {
			endpoint = "ipc://" + t.TempDir() + "/s"
		}
		first := open(t, pattern.NewPull, defaults)
		addr := bind(t, first, endpoint)
		require.NoError(t, first.Close())

		push := open(t, pattern.NewPush, defaults)
		require.NoError(t, push.Connect(addr))
		sendNumbered(t, push, 0, 1000, 0)
		pull := open(t, pattern.NewPull, defaults)
		bind(t, pull, addr)
		sendNumbered(t, push, 1000, 2000, 0)
		expectNumbered(t, pull, 0, 2000)
	})
}

func TestPushStrandsNothingBehindAnAbsentPeer(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pull, push := open(t, pattern.NewPull, defaults), open(t, pattern.NewPush, defaults)
		require.NoError(t, push.Connect("inproc://absent"))
		require.NoError(t, push.Connect(bind(t, pull, anyInproc)))
		sendNumbered(t, push, 0, 100, 0)
		expectNumbered(t, pull, 0, 100)
	})
}

func TestPushSharesEvenlyFromItsFirstMessage(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		push := open(t, pattern.NewPush, defaults)
		var pulls []*pattern.Pull
		for range 3 {
			pull := open(t, pattern.NewPull, defaults)
			require.NoError(t, push.Connect(bind(t, pull, anyInproc)))
			pulls = append(pulls, pull)
		}
		sendNumbered(t, push, 0, 3000, 0)
		var all []int
		for _, pull := range pulls {
			got := receiveAll(pull)
			assert.Len(t, got, 1000)
			assert.True(t, slices.IsSorted(got))
			all = append(all, got...)
		}
		assert.Equal(t, series(0, 3000), slices.Sorted(slices.Values(all)))
	})
}

func TestPushReroutesUnsentMessagesWhenPeerDies(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		push := open(t, pattern.NewPush, socket.Config{QueueMessages: 50})
		addr := bind(t, push, anyInproc)
		stalled := dialAs(t, addr, "PULL")
		sent := fill(push, 10_000)
		require.NoError(t, stalled.Close())
		synctest.Wait()

		out := push.Stats().Out
		assert.GreaterOrEqual(t, out.Queued, uint64(50))
		assert.Equal(t, socket.Drops{Partial: 1}, out.Dropped)
		pull := open(t, pattern.NewPull, defaults)
		join(t, addr, push, pull)
		assert.Equal(t, series(int(out.Delivered)+1, sent), receiveAll(pull))
	})
}

func TestPushPassesOverAFullPeer(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		push, pull := open(t, pattern.NewPush, socket.Config{QueueMessages: 10}), open(t, pattern.NewPull, defaults)
		addr := bind(t, push, anyInproc)
		dialAs(t, addr, "PULL")
		fill(push, 10_000)
		join(t, addr, push, pull)
		sendNumbered(t, push, 0, 100, 0)
		expectNumbered(t, pull, 0, 100)
	})
}

func TestPullTakesPeersInRoundRobin(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pull := open(t, pattern.NewPull, defaults)
		loud, quiet := open(t, pattern.NewPush, defaults), open(t, pattern.NewPush, defaults)
		link(t, anyInproc, pull, loud, quiet)
		sendNumbered(t, loud, 0, 5, 0)
		synctest.Wait()
		sendNumbered(t, quiet, 100, 102, 0)
		synctest.Wait()
		assert.Equal(t, []int{0, 100, 1, 101, 2, 3, 4}, receiveAll(pull))
	})
}

func TestBackPressureLosesNothingAndAFailedSendQueuesNothing(t *testing.T) {
	for name, cfg := range map[string]socket.Config{"messages": {QueueMessages: 10}, "bytes": {QueueBytes: 50_000}} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				pull, push := open(t, pattern.NewPull, cfg), open(t, pattern.NewPush, cfg)
				link(t, anyInproc, pull, push)
				sent := fill(push, 10_000)
				assert.Less(t, sent, 100)
				err := push.Send(within(t, time.Hour), numbered(-1, 0), numbered(-1, 0))
				assert.ErrorIs(t, err, context.DeadlineExceeded)

				spawn(t, func() { sendNumbered(t, push, sent, sent+3, 1<<20) })
				expectNumbered(t, pull, 0, sent+3)
				assert.Empty(t, receiveAll(pull))
			})
		})
	}
}

func TestSendWaitsForAPeerUnlessOneIsBeingDialled(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		bound := open(t, pattern.NewPush, defaults)
		bind(t, bound, anyInproc)
		assert.ErrorIs(t, bound.TrySend(nil), socket.ErrWouldBlock)

		immediate := open(t, pattern.NewPush, socket.Config{Immediate: true})
		require.NoError(t, immediate.Connect("inproc://absent"))
		assert.ErrorIs(t, immediate.TrySend(nil), socket.ErrWouldBlock)

		holding := open(t, pattern.NewPush, socket.Config{QueueMessages: 7})
		require.NoError(t, holding.Connect("inproc://absent"))
		assert.Equal(t, 7, fill(holding, 0))
	})
}

func TestManyGoroutinesShareASocket(t *testing.T) {
	eachTransport(t, func(t *testing.T, endpoint string) {
		const goroutines, each = 4, 1000
		cfg := socket.Config{QueueMessages: 16}
		pull, push := open(t, pattern.NewPull, cfg), open(t, pattern.NewPush, cfg)
		link(t, endpoint, pull, push)
		got := make(chan int, goroutines*each)
		for g := range goroutines {
			spawn(t, func() { sendNumbered(t, push, g*each, (g+1)*each, 0) })
			spawn(t, func() {
				for m, err := range pull.Messages(t.Context()) {
					if err == nil {
						got <- numberOf(m.Frames[0])
					}
				}
			})
		}
		all := make([]int, goroutines*each)
		for i := range all {
			all[i] = <-got
		}
		assert.Equal(t, series(0, len(all)), slices.Sorted(slices.Values(all)))
	})
}

func TestAPairThatHasAPeerDialsNoOther(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		center, first, second := open(t, pattern.NewPair, defaults), open(t, pattern.NewPair, defaults), open(t, pattern.NewPair, defaults)
		link(t, anyInproc, center, first)
		require.NoError(t, center.Connect(bind(t, second, anyInproc)))
		assert.Error(t, second.WaitPeers(within(t, time.Minute), 1))
		require.NoError(t, first.Close())
		send(t, second, "my turn")
		expect(t, center, "my turn")
	})
}

func TestPairHasOnePeerAtATime(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg, seen := watch(defaults)
		center := open(t, pattern.NewPair, cfg)
		first, second := open(t, pattern.NewPair, defaults), open(t, pattern.NewPair, defaults)
		require.NoError(t, second.Connect(link(t, anyInproc, center, first)))
		send(t, second, "kept while refused")
		assert.ErrorIs(t, seen.next(t, socket.Refused).Err, socket.ErrRejected)

		send(t, center, "there")
		expect(t, first, "there")
		send(t, first, "back")
		expect(t, center, "back")
		require.NoError(t, first.Close())
		expect(t, center, "kept while refused")
	})
}

func TestPairKeepsItsOrderWhenThePeerIsReplacedDuringAWrite(t *testing.T) {
	for name, hangsUp := range map[string]bool{"the old peer hangs up": true, "the old peer never reads": false} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				center, successor := open(t, pattern.NewPair, socket.Config{QueueMessages: 50}), open(t, pattern.NewPair, defaults)
				addr := bind(t, center, anyInproc)
				old := dialAs(t, addr, "PAIR")
				sent := fill(center, 10_000)
				old.take(int(center.Stats().Out.DeliveredBytes)) // so that the write in progress is of many messages
				synctest.Wait()
				require.NoError(t, old.CloseWrite())
				synctest.Wait()
				require.NoError(t, successor.Connect(addr))
				synctest.Wait()
				if hangsUp {
					require.NoError(t, old.Close())
				}

				start := time.Now()
				sendNumbered(t, center, sent, sent+1, 0)
				assert.Equal(t, hangsUp, time.Since(start) == 0)
				got := receiveAll(successor)
				out := center.Stats().Out
				assert.Equal(t, socket.Drops{Partial: 1}, out.Dropped)
				assert.Zero(t, out.Queued)
				require.NotEmpty(t, got)
				assert.Equal(t, series(got[0], sent+1), got)
			})
		})
	}
}

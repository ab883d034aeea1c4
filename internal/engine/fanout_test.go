package engine

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// A sharingRig gives the same messages to queues that share them, and to twins of those
// queues that keep copies.
type sharingRig struct {
	t       require.TestingT
	fanOut  fanOut
	peers   []*peer
	twins   []*boundedQueue
	writing []*block // for each peer, the batch that its writer holds, or nil
	wanted  [][]byte // for each peer, the bytes that this batch must keep
	serial  uint32
}

func newSharingRig(t require.TestingT, peers int, cfg socket.Config) *sharingRig {
	r := &sharingRig{t: t, writing: make([]*block, peers), wanted: make([][]byte, peers)}
	for range peers {
		r.peers = append(r.peers, &peer{out: newBoundedQueue(&cfg)})
		r.twins = append(r.twins, new(newBoundedQueue(&cfg)))
	}
	return r
}

// publish sends a message of about size bytes to the peers whose bits are set in mask.
func (r *sharingRig) publish(mask, size int) {
	r.serial++
	body := bytes.Repeat(binary.BigEndian.AppendUint32(nil, r.serial), size/4)
	wire := zmtp.AppendMessage(nil, [][]byte{{byte(mask)}, body})
	var peers []*peer
	for i, p := range r.peers {
		if mask>>i&1 == 1 && !p.out.blocks() {
			peers = append(peers, p)
			r.twins[i].putWire(wire)
		}
	}
	if len(wire) > batchSize/2 {
		b := blockOf(wire, 1)
		putViews(peers, b)
		b.release()
	} else if dst := r.fanOut.grow(peers, len(wire)); dst != nil {
		copy(dst[:len(wire)], wire)
	}
}

// write ends the write of peer i, and takes its next batch if it has one.
func (r *sharingRig) write(i int) {
	r.endWrite(i)
	q, twin := &r.peers[i].out, r.twins[i]
	if q.msgs == 0 {
		return
	}
	r.writing[i] = q.popBatch()
	for range r.writing[i].msgs {
		wire := twin.first()
		r.wanted[i] = append(r.wanted[i], wire...)
		twin.remove(len(wire))
	}
	require.Equal(r.t, twin.clearCongestion(), q.clearCongestion())
}

func (r *sharingRig) endWrite(i int) {
	if b := r.writing[i]; b != nil {
		require.True(r.t, bytes.Equal(r.wanted[i], b.bytes()), "peer %d was sent other bytes than its twin", i)
		b.release()
	}
	r.writing[i], r.wanted[i] = nil, nil
}

// memory returns the capacity of the blocks that the queues keep alive, and checks the
// queues' links on the way.
func (r *sharingRig) memory() (total int) {
	owners := map[*block]bool{}
	for _, p := range r.peers {
		var prev *block
		size := 0
		for b := p.out.head; b != nil; prev, b = b, b.next {
			require.True(r.t, b.prev == prev && b.msgs > 0)
			size += b.len()
			if b.owner == nil {
				owners[b] = true
			} else {
				owners[b.owner] = true
			}
			if b.selection != nil && b.selection.gaps != nil {
				owners[b.selection.gaps] = true
			}
		}
		require.True(r.t, p.out.tail == prev && p.out.size == size)
	}
	for b := range owners {
		total += cap(b.buf)
	}
	return total
}

func (r *sharingRig) check() {
	r.memory()
	for i, p := range r.peers {
		require.Equal(r.t, r.twins[i].flow(), p.out.flow())
		require.Equal(r.t, r.twins[i].congested, p.out.congested)
		for b := p.out.head; b != nil; b = b.next {
			if b.selection == nil {
				continue
			}
			s, selected := b.selection.shared, 0
			for _, v := range s.views {
				selected += v.len()
			}
			require.Equal(r.t, selected, s.queued)
			dropping := p.out.policy == socket.DropOldest && slices.ContainsFunc(s.views, func(v *block) bool {
				return v.selection.queue.head.owner == s.block
			})
			require.True(r.t, s == r.fanOut.current || dropping || selected >= cap(s.block.buf)/2, "%d bytes keep a block alive", selected)
		}
	}
}

func (r *sharingRig) finish() {
	for i, p := range r.peers {
		for p.out.msgs > 0 {
			r.write(i)
		}
		r.endWrite(i)
	}
	require.Nil(r.t, r.fanOut.current, "an idle socket holds no block")
}

func TestQueuesThatShareMessagesBehaveAsIfEachHadCopies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const peers = 4
		r := newSharingRig(t, peers, socket.Config{
			Overflow:      rapid.SampledFrom([]socket.Overflow{socket.Wait, socket.DropNewest, socket.DropOldest}).Draw(t, "policy"),
			QueueMessages: rapid.SampledFrom([]int{100_000, 50, 3}).Draw(t, "messages"),
			QueueBytes:    rapid.SampledFrom([]int{2 << 20, 300 << 10, 1000}).Draw(t, "bytes"),
		})
		anyPeer := rapid.IntRange(0, peers-1)
		publish := func(t *rapid.T) {
			masks := rapid.SliceOfN(rapid.IntRange(1, 1<<peers-1), 1, 3).Draw(t, "masks")
			sizes := rapid.SliceOfN(rapid.SampledFrom([]int{4, 300, 5000, 40_000, batchSize/2 - 12, batchSize / 2}), 1, 2).Draw(t, "sizes")
			random := rand.New(rand.NewPCG(uint64(r.serial), 0))
			for sent := 0; sent < 300<<10; {
				size := sizes[random.IntN(len(sizes))]
				r.publish(masks[random.IntN(len(masks))], size)
				sent += size + 1000
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"publish":     publish,
			"publish one": func(t *rapid.T) { r.publish(rapid.IntRange(1, 1<<peers-1).Draw(t, "mask"), 100) },
			"write":       func(t *rapid.T) { r.write(anyPeer.Draw(t, "peer")) },
			"fail a write": func(t *rapid.T) {
				if i := anyPeer.Draw(t, "peer"); r.writing[i] != nil {
					r.peers[i].out.relink(r.writing[i])
					r.twins[i].relink(blockOf(r.wanted[i], r.writing[i].msgs))
					r.writing[i], r.wanted[i] = nil, nil
				}
			},
			"disconnect": func(t *rapid.T) {
				i := anyPeer.Draw(t, "peer")
				require.Equal(t, r.twins[i].clear(), r.peers[i].out.clear())
				require.Equal(t, r.twins[i].clearCongestion(), r.peers[i].out.clearCongestion())
			},
			"": func(*rapid.T) { r.check() },
		})
		r.finish()
	})
}

func TestQueuesWithTheSameMessagesHoldOneCopy(t *testing.T) {
	r := newSharingRig(t, 8, withDefaults(socket.Config{QueueBytes: 1 << 20}, Pub))
	for r.peers[0].out.count.Dropped.Full == 0 {
		r.publish(0xFF, 1000)
	}
	for first := r.peers[0].out.head; first != nil; first = first.next {
		require.Len(t, first.selection.shared.views, len(r.peers))
	}
	r.finish()
}

func TestARareTopicDoesNotKeepTheBlocksOfOtherTopicsAlive(t *testing.T) {
	const busy, frozen = 0b011, 0b111
	r := newSharingRig(t, 3, withDefaults(socket.Config{}, Pub))
	for range 100 {
		r.publish(frozen, 20)
		for range 3 {
			r.publish(busy, 100_000)
		}
		for r.peers[0].out.msgs+r.peers[1].out.msgs > 0 {
			r.write(0)
			r.write(1)
		}
	}
	require.Equal(t, 100, r.peers[2].out.msgs)
	require.LessOrEqual(t, r.memory(), blockSize(batchSize)+3*r.peers[2].out.size)
	r.finish()
}

func TestAViewsGapsTakeAtMostTwiceTheirSize(t *testing.T) {
	var sel selection
	for i := range batchSize / 4 { // the most that a block of empty messages can have
		sel.addGap(4*i, 4*i+2)
		require.LessOrEqual(t, cap(sel.gaps.buf), blockSize(2*(sel.gaps.len()-gapSize)), "%d gaps", i+1)
	}
}

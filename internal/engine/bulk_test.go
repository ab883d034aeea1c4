//go:build unix

package engine

import (
	"context"
	"encoding/binary"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/socket"
)

// A bulkPair is a PUSH and a PULL, over TCP.
type bulkPair struct {
	*testing.T
	ctx        context.Context
	push       *Balancer
	pull       *Socket
	sent, read uint64
}

func newBulkPair(t *testing.T) *bulkPair {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	b := &bulkPair{T: t, ctx: ctx, push: NewBalancer(Push, socket.Config{}), pull: New(Pull, socket.Config{})}
	t.Cleanup(func() {
		cancel()
		assert.NoError(t, b.push.Close())
		assert.NoError(t, b.pull.Close())
	})
	addr, err := b.pull.Bind("tcp://127.0.0.1:*")
	require.NoError(t, err)
	require.NoError(t, b.push.Connect(addr))
	require.NoError(t, b.push.WaitPeers(ctx, 1))
	b.send(8)
	b.receiveAll()
	return b
}

// giveCredit makes the caller one that has just outrun the connection, whatever
// the machine's speed.
func (b *bulkPair) giveCredit() {
	b.push.mu.Lock()
	defer b.push.mu.Unlock()
	p := b.push.sole
	p.credit, p.lastWrite = maxCredit, b.push.now()
}

func (b *bulkPair) send(size int) {
	frame := binary.BigEndian.AppendUint64(make([]byte, 0, size), b.sent)
	require.NoError(b, b.push.Send(b.ctx, &Message{Frames: [][]byte{frame[:size]}}))
	b.sent++
}

func (b *bulkPair) receiveAll() {
	var m socket.Msg
	for ; b.read < b.sent; b.read++ {
		require.NoError(b, b.pull.Recv(b.ctx, Sink{Msg: &m}))
		require.Equal(b, b.read, binary.BigEndian.Uint64(m.Frames[0]))
	}
}

func TestTheEndOfABulkStreamIsWrittenWithNoFurtherSend(t *testing.T) {
	b := newBulkPair(t)
	for _, size := range []int{8, 1000, 30_000, batchSize / 2, batchSize, 1 << 20} {
		for count := 1; count*size <= 3<<20 && count < 1000; count = 3*count + 1 {
			for range count {
				b.giveCredit()
				b.send(size)
			}
			b.receiveAll()
		}
	}
}

func TestShutdownWritesWhatABulkCallerLeft(t *testing.T) {
	b := newBulkPair(t)
	for range 300 {
		b.giveCredit()
		b.send(1000)
	}
	require.NoError(t, b.push.Shutdown(b.ctx))
	b.receiveAll()
}

func TestOnlyAQueueOfWholeBatchesEarnsCredit(t *testing.T) {
	for size, want := range map[int]time.Duration{batchSize - 1: 0, batchSize: firstCredit} {
		p := &peer{s: new(Socket), raw: new(rawConn), out: lane{policy: socket.Wait, queue: queue{size: size}}}
		p.s.sole = p
		p.noteOutrun()
		assert.Equal(t, want, p.credit)
	}
}

func TestACallerThatPausesGetsTheWriterBack(t *testing.T) {
	b := newBulkPair(t)
	b.giveCredit()
	b.push.mu.Lock()
	defer b.push.mu.Unlock()
	p := b.push.sole
	p.lastWrite -= bulkPause
	assert.False(t, p.writeInBulk())
	assert.Zero(t, p.credit)
	assert.False(t, p.corked)
}

func TestAnAnswerIsNotHeldBackForABulkStream(t *testing.T) {
	s := new(Socket)
	p := &peer{s: s, writer: writer{credit: maxCredit, corked: true}}
	s.sole = p
	assert.True(t, p.staysCorked(1))
	s.caughtUp = true
	assert.False(t, p.staysCorked(1))
}

package chaos

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/socket"
)

var noise = func() []byte {
	b := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// message returns message number n. Its frames depend only on n and the seed, so a receiver
// can check every byte.
func message(n uint64) [][]byte {
	random := rand.New(rand.NewPCG(*seed, n))
	frames := [][]byte{binary.BigEndian.AppendUint64([]byte("#"), n)}
	for range random.IntN(4) {
		size := random.IntN(600)
		if random.IntN(500) == 0 {
			size = random.IntN(len(noise) / 2)
		}
		frames = append(frames, noise[random.IntN(len(noise)/2):][:size])
	}
	return frames
}

// A ledger records the messages that reach the receivers of one sender, and fails the test
// if a message is damaged, repeated or out of order.
type ledger struct {
	t       *testing.T
	ordered bool // each connection must keep the sender's order

	mu   sync.Mutex
	seen map[uint64]bool
	last map[*socket.Peer]uint64
}

func newLedger(t *testing.T, ordered bool) *ledger {
	return &ledger{t: t, ordered: ordered, seen: map[uint64]bool{}, last: map[*socket.Peer]uint64{}}
}

// record checks a message, and returns its number, or 0 if it is damaged.
func (l *ledger) record(peer *socket.Peer, frames [][]byte) uint64 {
	if !assert.Len(l.t, frames[0], 9, "corrupt message") {
		return 0
	}
	n := binary.BigEndian.Uint64(frames[0][1:])
	if !equal(frames, message(n)) {
		l.t.Errorf("message %d is corrupt or partial", n)
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seen[n] {
		l.t.Errorf("message %d came twice", n)
	}
	if l.ordered && n <= l.last[peer] {
		l.t.Errorf("message %d came after %d on one connection", n, l.last[peer])
	}
	l.seen[n], l.last[peer] = true, n
	return n
}

func (l *ledger) count() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return uint64(len(l.seen))
}

func equal(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

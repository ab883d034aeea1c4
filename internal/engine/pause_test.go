package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// directWrites sends to peers in round robin, on a clock of its own, and returns how many
// of 1000 messages the caller wrote. No writer ever starts.
func directWrites(peers []*peer, size int, gap time.Duration) (n int) {
	const writeTime = 5 * time.Microsecond
	lastDirectWrite.Store(0)
	defer lastDirectWrite.Store(0)
	now := time.Second
	for i := range 1000 {
		p := peers[i%len(peers)]
		p.s.sendRate.sends++
		p.out.msgs++
		p.out.size += size
		now += gap
		switch {
		case p.due():
		case p.hasPaused(now):
			now += writeTime
			p.lastWrite, p.out.msgs, p.out.size = now, 0, 0
			p.noteDirectWrite()
			n++
		default:
			p.scheduled = true
		}
	}
	return n
}

func newPeers(sockets, each int) (peers []*peer) {
	for range sockets {
		s := new(Socket)
		for range each {
			peers = append(peers, &peer{s: s, conn: &connection{raw: new(rawConn)}})
		}
	}
	return peers
}

func TestASteadyCallerWritesEachMessageItself(t *testing.T) {
	assert.Equal(t, 1000, directWrites(newPeers(1, 1), 64, 10*time.Microsecond))
	assert.Equal(t, 1000, directWrites(newPeers(1, 100), 64, 10*time.Microsecond))
}

func TestLargeMessagesAreGatheredUnlessTheyComeFarApart(t *testing.T) {
	assert.Equal(t, 1000, directWrites(newPeers(1, 1), smallWrite, 10*time.Microsecond))
	assert.Equal(t, 1, directWrites(newPeers(1, 1), smallWrite+1, 10*time.Microsecond))
	assert.Equal(t, 1000, directWrites(newPeers(1, 1), smallWrite+1, 2*longPause))
}

func TestABurstIsGatheredHoweverManyPeersItHas(t *testing.T) {
	for _, peers := range []int{1, 4, 8, 16, 100} {
		assert.Equal(t, min(peers, maxBurstWrites), directWrites(newPeers(1, peers), 64, 100*time.Nanosecond), "%d peers", peers)
	}
	assert.Less(t, directWrites(newPeers(4, 1), 64, 100*time.Nanosecond), 20)
}

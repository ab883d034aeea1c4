package engine

import (
	"fmt"

	"github.com/skeinmq/skein/socket"
)

// A budget keeps many peers, each within its own limits, from together exhausting the
// process's memory. It counts the memory that only a peer can free, such as that of its
// unfinished message and of its subscriptions. Waiting would not free that memory, so past the
// limit a peer is disconnected.
type budget struct {
	peers           *peerSet
	reserved, limit int
}

// tight reports whether buffers should grow no faster than they fill.
func (b *budget) tight() bool { return b.reserved > b.limit/4 }

// reserve charges n bytes to p. To make room it disconnects the peers that hold the most. If p
// itself holds the most, reserve returns an error, and the caller must disconnect p.
func (b *budget) reserve(p *peer, n int) error {
	p.reserved += n
	b.reserved += n
	for b.reserved > b.limit {
		greedy := p
		for _, other := range b.peers.all {
			if other.reserved > greedy.reserved {
				greedy = other
			}
		}
		err := fmt.Errorf("%w: unfinished messages, subscriptions and deferred updates fill the %d bytes of MaxMemory, and this peer holds the most, %d",
			socket.ErrLimit, b.limit, greedy.reserved)
		b.release(greedy, greedy.reserved)
		if greedy == p {
			return err
		}
		greedy.fail(err)
	}
	return nil
}

// adjust reserves delta more bytes for p, or releases bytes if delta is negative.
func (b *budget) adjust(p *peer, delta int) error {
	if delta <= 0 {
		b.release(p, -delta)
		return nil
	}
	return b.reserve(p, delta)
}

// release gives back n of p's bytes. It gives back fewer if reserve has already taken p's
// bytes away.
func (b *budget) release(p *peer, n int) {
	n = min(n, p.reserved)
	p.reserved -= n
	b.reserved -= n
}

package engine

import (
	"fmt"

	"github.com/skeinmq/skein/socket"
)

// A budget keeps many peers together from exhausting the process, when each is
// within its own limits. It counts the memory that only a peer can free, such as that
// of its unfinished message and its subscriptions. So past the limit a peer must go.
type budget struct {
	peers           *peerSet
	reserved, limit int
}

// tight reports whether buffers should grow no faster than they fill.
func (b *budget) tight() bool { return b.reserved > b.limit/4 }

// reserve charges n bytes to p. To make room it disconnects the peers that
// hold the most, and returns an error once that is p.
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
		err := fmt.Errorf("%w: unfinished messages, subscriptions and owed updates fill the %d bytes of MaxMemory, and this peer holds the most, %d",
			socket.ErrLimit, b.limit, greedy.reserved)
		b.release(greedy, greedy.reserved)
		if greedy == p {
			return err
		}
		greedy.fail(err)
	}
	return nil
}

// adjust reserves delta more bytes for p or, if that is negative, releases as many.
func (b *budget) adjust(p *peer, delta int) error {
	if delta <= 0 {
		b.release(p, -delta)
		return nil
	}
	return b.reserve(p, delta)
}

// release gives back n of p's bytes, or all if it has already lost some.
func (b *budget) release(p *peer, n int) {
	n = min(n, p.reserved)
	p.reserved -= n
	b.reserved -= n
}

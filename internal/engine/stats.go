package engine

import (
	"cmp"
	"slices"

	"github.com/skeinmq/skein/socket"
)

// Stats returns the socket's counters.
func (s *Socket) Stats() socket.Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	connected := make([]*peer, 0, s.connected)
	for _, p := range s.peers {
		if p.state != peerGone {
			connected = append(connected, p)
		}
	}
	slices.SortFunc(connected, func(a, b *peer) int { return cmp.Compare(a.serial, b.serial) })
	stats := s.totals()
	for _, p := range connected {
		stats.Peers = append(stats.Peers, p.stats())
	}
	return stats
}

func (s *Socket) totals() socket.Stats {
	stats := s.past
	addFlow(&stats.Out, s.backlog.flow())
	for _, p := range s.peers {
		ps := p.stats()
		addFlow(&stats.Out, ps.Out)
		addFlow(&stats.In, ps.In)
	}
	return stats
}

func (p *peer) stats() socket.PeerStats {
	stats := socket.PeerStats{Peer: p.info, Out: p.out.flow(), In: p.in.flow()}
	if b := p.batch; b != nil && b.msgs > 0 {
		stats.Out.Queued += uint64(b.msgs)
		stats.Out.QueuedBytes += uint64(b.len())
	}
	if p.topics != nil {
		stats.Subscriptions = len(p.topics.granted)
	}
	return stats
}

func (l *lane) flow() socket.Flow {
	f := l.count
	f.Queued, f.QueuedBytes = uint64(l.msgs), uint64(l.size)
	return f
}

// CountDropped counts outgoing messages that never reached a queue. It takes
// the lock itself.
func (s *Socket) CountDropped(d socket.Drops) {
	s.mu.Lock()
	defer s.mu.Unlock()
	addFlow(&s.past.Out, socket.Flow{Accepted: d.Total(), Dropped: d})
}

// dropUnaddressed counts an outgoing message for which there is no peer.
func (s *Socket) dropUnaddressed() {
	s.past.Out.Accepted++
	s.past.Out.Dropped.NoPeer++
}

func addFlow(sum *socket.Flow, f socket.Flow) {
	sum.Accepted += f.Accepted
	sum.Delivered += f.Delivered
	sum.DeliveredBytes += f.DeliveredBytes
	sum.Queued += f.Queued
	sum.QueuedBytes += f.QueuedBytes
	sum.Dropped.Full += f.Dropped.Full
	sum.Dropped.Replaced += f.Dropped.Replaced
	sum.Dropped.NoPeer += f.Dropped.NoPeer
	sum.Dropped.Disconnected += f.Dropped.Disconnected
	sum.Dropped.Partial += f.Dropped.Partial
	sum.Dropped.OverLimit += f.Dropped.OverLimit
	sum.Dropped.Unwanted += f.Dropped.Unwanted
	sum.Dropped.Closed += f.Dropped.Closed
}

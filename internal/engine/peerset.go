package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/socket"
)

// A peerSet is a socket's peers, with the counters of the peers that have gone.
type peerSet struct {
	all       map[*socket.Peer]*peer // the connected peers, and the departed ones with unread messages
	connected int
	sole      *peer  // the connected peer, if there is just one
	joins     uint64 // how many have ever joined

	past        socket.Stats // counts that belong to no peer in all
	lastFailure error        // why the latest connection failed or ended
	lastLoss    error        // why the latest connection that may have lost messages ended
}

func (r *peerSet) add(p *peer) {
	r.joins++
	p.serial = r.joins
	r.all[p.info] = p
	r.count(+1)
}

// disconnect notes that p's connection has ended. The peer stays in all until forget is
// called.
func (r *peerSet) disconnect(p *peer) {
	r.lastFailure = fmt.Errorf("%s: %w", p.info.Endpoint, p.cause)
	if p.lost() > 0 {
		r.lastLoss = r.lastFailure
	}
	r.count(-1)
}

func (r *peerSet) count(delta int) {
	if r.sole != nil {
		r.sole.takeBackReading()
	}
	r.connected += delta
	r.sole = nil
	if r.connected == 1 {
		for _, p := range r.all {
			if p.state != peerGone {
				r.sole = p
			}
		}
	}
}

// forget removes a departed peer, and adds its counters to past.
func (r *peerSet) forget(p *peer) {
	delete(r.all, p.info)
	addFlow(&r.past.Out, p.out.count)
	addFlow(&r.past.In, p.in.count)
}

// open counts the peers that take messages.
func (r *peerSet) open() (n int) {
	for _, p := range r.all {
		if p.state == peerOpen && !p.leaving {
			n++
		}
	}
	return n
}

// ensureReader gives the reading of a sole peer back to its goroutine, now that no caller will
// read.
func (r *peerSet) ensureReader() {
	if r.sole != nil && r.sole.readOwner == nextCallerReads {
		r.sole.takeBackReading()
	}
}

// explain adds to the error of an abandoned wait the reason why the socket has no peer. That
// reason is usually the real cause.
func (r *peerSet) explain(err error) error {
	if r.connected > 0 || r.lastFailure == nil {
		return err
	}
	if errors.Is(r.lastFailure, socket.ErrRejected) || errors.Is(r.lastFailure, socket.ErrIncompatible) {
		return fmt.Errorf("%w, with no peer connected: %w", err, r.lastFailure)
	}
	// Other causes are not wrapped, since a net.ErrClosed would be mistaken for the socket's
	// own.
	return fmt.Errorf("%w, with no peer connected: %s", err, r.lastFailure.Error())
}

// dropUnaddressed counts an outgoing message for which there is no peer.
func (r *peerSet) dropUnaddressed() {
	r.past.Out.Accepted++
	r.past.Out.Dropped.NoPeer++
}

// totals returns the counters of all peers, past and present, and of the backlog,
// which may be nil.
func (r *peerSet) totals(backlog *boundedQueue) socket.Stats {
	stats := r.past
	if backlog != nil {
		addFlow(&stats.Out, backlog.flow())
	}
	for _, p := range r.all {
		ps := p.stats()
		addFlow(&stats.Out, ps.Out)
		addFlow(&stats.In, ps.In)
	}
	return stats
}

// stats returns the counters of each connected peer, oldest first.
func (r *peerSet) stats() (stats []socket.PeerStats) {
	connected := make([]*peer, 0, r.connected)
	for _, p := range r.all {
		if p.state != peerGone {
			connected = append(connected, p)
		}
	}
	slices.SortFunc(connected, func(a, b *peer) int { return cmp.Compare(a.serial, b.serial) })
	for _, p := range connected {
		stats = append(stats, p.stats())
	}
	return stats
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

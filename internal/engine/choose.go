package engine

// This file is how a Requester chooses the peer for a call.

import (
	"cmp"
	"context"
	"errors"
	"hash/fnv"
	"math"
	"net"
	"slices"

	"github.com/skeinmq/skein/socket"
)

// defaultMaxCalls is how many requests may be in flight to a peer that has stated no
// limit. A libzmq REP or ROUTER drops a reply when it believes that 1,000 are
// unwritten, and its count of the written ones can be 600 behind.
const defaultMaxCalls = 400

// Why a call has no peer to go to.
var (
	// ErrNoServer ends a call that may not wait for a peer.
	ErrNoServer = errors.New("no server is available")
	// ErrNoStreams ends a call with a stream, if no peer supports streams.
	ErrNoStreams = errors.New("no connected server has streams: they need an rpc.Server with no proxy before it, and request ids")
)

// maxCalls returns how many requests may be in flight to p.
func (r *Requester) maxCalls(p *serverPeer) int {
	if p.hello == nil {
		return cmp.Or(r.cfg.MaxRequests, defaultMaxCalls)
	}
	return min(cmp.Or(r.cfg.MaxRequests, math.MaxInt), cmp.Or(p.hello.MaxCalls, math.MaxInt))
}

// awaitServer waits until a peer can take c.
func (r *Requester) awaitServer(ctx context.Context, c *Call, m *Message) (*serverPeer, error) {
	for r.phase == running {
		p, unfit := r.choose(c, m, r.cfg.OmitRequestID)
		switch {
		case p != nil && p.takesCall(r.cfg.OmitRequestID):
			r.chosen(p)
			return p, nil
		case c.refusers != nil:
			return nil, errAllRefused
		case p != nil, r.endpoints.firstDials > 0 && c.Only == nil: // wait for p to have room, or for the first dials to end
		case unfit != nil:
			return nil, unfit
		case c.FailFast || c.Only != nil:
			return nil, r.peers.explain(ErrNoServer)
		}
		if err := r.awaitRoom(ctx, c.selective() || unfit != nil); err != nil {
			return nil, err
		}
	}
	return nil, net.ErrClosed
}

func (r *Requester) awaitRoom(ctx context.Context, selective bool) error {
	if selective {
		r.selective++
		defer func() { r.selective-- }()
	}
	return r.wait(ctx, &r.room, nil)
}

// wakeForRoom wakes one caller, now that there is room for one call. If some waiting caller
// might be unable to use that room, it wakes them all.
func (r *Requester) wakeForRoom() {
	if r.selective > 0 {
		r.room.wakeAll()
	} else {
		r.room.wake(1)
	}
}

// takesCall reports whether p has room for one more request. Overdue requests take
// up room, but never the last sixteenth, since the peer may have lost them.
func (p *serverPeer) takesCall(plain bool) bool {
	limit := max(p.maxCalls-p.overdue, p.maxCalls/16, 1)
	return p.hasRoom() && (!plain || p.plain == nil) && p.calls < limit
}

// choose returns the best peer for c, or nil. That peer may have no room just now. If choose
// skipped a peer that can never take the request, unfit says why. The message may be nil.
//
// For a call with a key, the best peer is the one that the key belongs to. Otherwise it is the
// healthiest peer, and among equally healthy peers the one with the fewest calls in flight.
// Ties are broken by round robin.
func (r *Requester) choose(c *Call, m *Message, plain bool) (best *serverPeer, unfit error) {
	if r.endpoints.firstDials > 0 && (!r.started || c.Key != "" && !r.keyed) {
		return nil, nil // the first dials are yet to end
	}
	var key uint64
	if c.Key != "" {
		key, r.keyed = hashOf(c.Key), true
	}
	var bestRank uint64
	for i := range r.servers.n {
		p := r.servers.at(i)
		if p.state != peerOpen || p.leaving || c.Only != nil && c.Only != p.info {
			continue
		}
		if err := r.checkFit(p, c, m); err != nil {
			unfit = err
			continue
		}
		rank := mix(key ^ p.nameHash)
		if c.Key == "" {
			if slices.Contains(c.refusers, p) || c.refusers != nil && p.unhealthy() {
				continue
			}
			rank = r.rank(p, plain)
		}
		if best == nil || rank < bestRank {
			best, bestRank = p, rank
		}
		if rank == 0 {
			break
		}
	}
	if slices.Contains(c.refusers, best) {
		return nil, unfit // a refusal does not move a key to another peer
	}
	return best, unfit
}

// rank orders peers by health, then by whether they have room, and then by load.
// Lower is better.
func (r *Requester) rank(p *serverPeer, plain bool) uint64 {
	rank := uint64(p.calls)
	if !p.takesCall(plain) {
		rank |= 1 << 61
	}
	if p.unhealthy() {
		rank |= uint64(p.healthRank(r.now())) << 62
	}
	return rank
}

// chosen notes that p is given a call.
func (r *Requester) chosen(p *serverPeer) {
	if p.unhealthy() {
		p.tried(r.now())
	}
	if r.servers.n > 1 {
		r.servers.remove(p)
		r.servers.push(p)
	}
}

// checkFit returns an error if p can never take a request. Sending the request anyway would
// end the connection, and every other call on it.
func (r *Requester) checkFit(p *serverPeer, c *Call, m *Message) error {
	if c.Stream != nil && (!p.takesSignals() || !p.hello.Streams || r.cfg.OmitRequestID) {
		return ErrNoStreams
	}
	if p.hello == nil || m == nil {
		return nil
	}
	frames, payload, _ := m.measure()
	return checkTakes(p.hello, p.info.Address, payload, frames)
}

// Servers returns the peers that take calls, once the first dials have ended.
// Unless failFast is set, it waits until there is one.
func (r *Requester) Servers(ctx context.Context, failFast bool) ([]*socket.Peer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.phase == running {
		var servers []*socket.Peer
		for i := range r.servers.n {
			if p := r.servers.at(i); p.state == peerOpen && !p.leaving {
				servers = append(servers, p.info)
			}
		}
		switch {
		case r.endpoints.firstDials > 0:
		case servers != nil:
			return servers, nil
		case failFast:
			return nil, r.peers.explain(ErrNoServer)
		}
		if err := r.awaitRoom(ctx, true); err != nil {
			return nil, err
		}
	}
	return nil, net.ErrClosed
}

// nameHash identifies p for the choice by key. The hash is the same in every process that
// dials the same endpoint, so that those processes agree on a key's server.
func nameHash(p *peer) uint64 {
	if p.origin.dials() {
		return hashOf(p.info.Endpoint)
	}
	return hashOf(p.info.Address) + p.s.peers.joins
}

func hashOf(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text)) // a hash cannot fail
	return mix(h.Sum64())
}

// mix spreads every bit of x over the result, as SplitMix64 does. A key belongs to the peer
// for which the mix of the key's hash and the peer's is least. That is rendezvous hashing:
// when a peer comes or goes, only that peer's keys move.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

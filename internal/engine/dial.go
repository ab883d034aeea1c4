package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/socket"
)

const (
	// warmUp is the longest that a socket's first messages wait for its first dials to end.
	// Without that wait, the peer that answered first would get all those messages.
	warmUp = 100 * time.Millisecond

	// A connection that lasts for steadyTime resets the back-off. After a shorter connection
	// the back-off keeps growing, but only up to flapPause, since the peer is reachable.
	steadyTime, flapPause = time.Second, 200 * time.Millisecond
)

// dialLoop keeps e connected until the endpoint is removed. It runs without the lock.
func (e *endpoint) dialLoop() {
	s := e.s
	endWarmUp := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		e.endWarmUp()
	}
	defer endWarmUp()
	defer time.AfterFunc(warmUp, endWarmUp).Stop()

	for pause := s.cfg.RedialMin; e.awaitPeerWanted(); pause += min(pause, s.cfg.RedialMax-pause) {
		start := s.now()
		established, err := e.dial()
		endWarmUp()
		spent := s.now() - start
		switch {
		case errors.Is(err, errReplaced):
			return
		case errors.As(err, new(mechanism.RefusalError)):
			s.mu.Lock()
			s.endpoints.remove(func(other *endpoint) bool { return other == e })
			s.mu.Unlock()
			return
		case !established:
			// The time of the attempt counts towards the pause. So with a transport whose dial
			// waits for a listener, a dial is nearly always in progress.
		case spent >= steadyTime || errors.Is(err, errAbandoned):
			pause, spent = s.cfg.RedialMin, 0
		default:
			pause, spent = min(pause, max(s.cfg.RedialMin, flapPause)), 0
		}
		_ = grace.Sleep(e.ctx, max(s.cfg.RedialMin, pause-rand.N(pause/2+1))-spent) // awaitPeerWanted sees the error
	}
}

// awaitPeerWanted waits until the role wants a peer, and reports whether to dial e again.
func (e *endpoint) awaitPeerWanted() bool {
	s := e.s
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.await(e.ctx, s.role.wantsPeer) == nil && e.ctx.Err() == nil
}

// dial makes one connection, serves it, and returns why it failed or ended.
func (e *endpoint) dial() (established bool, err error) {
	p, err := e.establishDialled()
	if err != nil {
		return false, err
	}
	err = p.run()
	if p.replaced {
		return true, errReplaced
	}
	return true, err
}

// establishDialled returns a new peer, or reports why there is none. It connects again at once
// for each of a CURVE client's server keys that proves to be the wrong one.
func (e *endpoint) establishDialled() (*peer, error) {
	search := e.newKeySearch()
	for tried := 1; ; tried++ {
		ctx, cancel := context.WithTimeout(e.ctx, e.s.cfg.HandshakeTimeout)
		conn, err := e.dialer.Dial(ctx, e.addr)
		cancel()
		if err != nil {
			e.reportFailure(socket.DialFailed, e.describe(nil), err)
			return nil, err
		}
		p, info, err := e.establish(e.ctx, duplex.Adapt(conn), search)
		if missed, _ := search.record(err); missed {
			if tried < len(search.keys) {
				continue
			}
			err = search.exhausted(err)
		}
		if err != nil {
			e.reportFailure(socket.Refused, info, err)
		}
		return p, err
	}
}

var errReplaced = errors.New("another goroutine dials the endpoint")

// redial starts to dial p's endpoint again while p is still connected. A new server may
// already listen there, while the old server finishes its calls.
func (p *peer) redial() {
	if s, e := p.s, p.origin; e.dials() && e.ctx.Err() == nil && s.phase == running {
		p.replaced = true
		s.tasks.Go(func() {
			if grace.Sleep(e.ctx, s.cfg.RedialMin) == nil {
				e.dialLoop()
			}
		})
	}
}

// endWarmUp notes that the socket's first messages no longer wait for e's first dial.
func (e *endpoint) endWarmUp() {
	s := e.s
	if e.warmingUp {
		e.warmingUp = false
		s.endpoints.firstDials--
		s.role.dispatch()
		s.room.wakeAll()
	}
}

package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/socket"
)

const (
	// warmUp is how long a socket's first messages wait for its first dials to
	// end. Without it, whichever peer answered first would get them all.
	warmUp = 100 * time.Millisecond

	// A connection that lasts for steadyTime starts the back-off over. After
	// shorter ones it goes on, but only up to flapPause: the peer is there.
	steadyTime, flapPause = time.Second, 200 * time.Millisecond
)

// dialLoop keeps e connected until it is removed. It runs without the lock.
func (s *Socket) dialLoop(e *endpoint) {
	mature := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.mature(e)
	}
	defer mature()
	defer time.AfterFunc(warmUp, mature).Stop()

	for pause := s.cfg.RedialMin; s.awaitVacancy(e); pause += min(pause, s.cfg.RedialMax-pause) {
		start := s.now()
		established, err := s.dial(e)
		mature()
		spent := s.now() - start
		switch {
		case errors.Is(err, errReplaced):
			return
		case errors.As(err, new(mechanism.RefusalError)):
			s.mu.Lock()
			s.removeEndpoints(func(other *endpoint) bool { return other == e })
			s.mu.Unlock()
			return
		case !established:
			// The attempt counts towards the pause, so that a dial which waits
			// for its listener is never off duty for long.
		case spent >= steadyTime || errors.Is(err, errAbandoned):
			pause, spent = s.cfg.RedialMin, 0
		default:
			pause, spent = min(pause, max(s.cfg.RedialMin, flapPause)), 0
		}
		sleep(e.ctx, max(s.cfg.RedialMin, pause-rand.N(pause/2+1))-spent)
	}
}

// awaitVacancy reports whether to dial e again. A PAIR first waits to have no
// peer: it would refuse the new one only after letting that write messages.
func (s *Socket) awaitVacancy(e *endpoint) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.await(e.ctx, func() bool { return s.kind != Pair || s.openPeers() == 0 }) == nil && e.ctx.Err() == nil
}

// dial makes one connection, serves it, and returns why it failed or ended.
func (s *Socket) dial(e *endpoint) (established bool, err error) {
	ctx, cancel := context.WithTimeout(e.ctx, s.cfg.HandshakeTimeout)
	conn, err := e.dialer.Dial(ctx, e.addr)
	cancel()
	if err != nil {
		s.reportFailure(e, socket.DialFailed, e.describe(nil), err)
		return false, err
	}
	p, err := s.establish(e.ctx, e, duplex.Adapt(conn))
	if err != nil {
		return false, err
	}
	if err = p.run(); p.replaced {
		return true, errReplaced
	}
	return true, err
}

var errReplaced = errors.New("another goroutine dials the endpoint")

// redial starts to dial p's endpoint again while p is still connected: a server
// that is finishing its calls may have a successor already.
func (s *Socket) redial(p *peer) {
	if e := p.origin; e.dials() && e.ctx.Err() == nil && s.phase == running {
		p.replaced = true
		s.tasks.Go(func() {
			if sleep(e.ctx, s.cfg.RedialMin) {
				s.dialLoop(e)
			}
		})
	}
}

// mature ends e's part in the warm-up.
func (s *Socket) mature(e *endpoint) {
	if e.young {
		e.young = false
		s.firstDials--
		s.role.dispatch()
		s.wakeAll(&s.room)
	}
}

// warmingUp reports whether messages should wait for the first dials to end.
func (s *Socket) warmingUp() bool { return !s.started && s.firstDials > 0 }

// sleep waits for d, and reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/skeinmq/skein/internal/transport"
	"github.com/skeinmq/skein/socket"
)

// warmUp is how long a socket's first messages wait for its first dials to
// end. Without it, whichever peer answered first would get them all.
const warmUp = 100 * time.Millisecond

// dialLoop keeps e connected until it is removed. It runs without the lock.
func (s *Socket) dialLoop(e *endpoint) {
	mature := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.mature(e)
	}
	defer time.AfterFunc(warmUp, mature).Stop()

	pause := s.cfg.RedialMin
	for {
		spent, err := s.dial(e)
		mature()
		if errors.As(err, new(finalError)) {
			s.mu.Lock()
			s.removeEndpoints(func(other *endpoint) bool { return other == e })
			s.mu.Unlock()
			return
		}
		if err == nil {
			pause = s.cfg.RedialMin
		}
		// The time spent dialling counts towards the pause, so that a dial
		// which waits for its listener is never off duty for long.
		if !sleep(e.ctx, max(s.cfg.RedialMin, pause-rand.N(pause/2+1))-spent) {
			return
		}
		pause += min(pause, s.cfg.RedialMax-pause)
	}
}

// dial makes one connection and serves it to its end. It returns the time that
// a failed dial took, and an error if the next should come later than usual.
func (s *Socket) dial(e *endpoint) (time.Duration, error) {
	start := s.now()
	ctx, cancel := context.WithTimeout(e.ctx, s.cfg.HandshakeTimeout)
	conn, err := transport.Dial(ctx, e.addr, transport.Options{})
	cancel()
	if err != nil {
		s.reportFailure(e, socket.DialFailed, e.describe(nil), err)
		return s.now() - start, err
	}
	p, err := s.establish(e.ctx, e, conn)
	if err != nil {
		return 0, err
	}
	if err := p.run(); errors.Is(err, socket.ErrProtocol) || errors.Is(err, socket.ErrRejected) {
		return 0, err
	}
	return 0, nil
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

package engine

import "time"

const (
	// Large messages are stuck if, together, they have not advanced by
	// progressBytes within stuckTime.
	progressBytes, stuckTime = 1 << 20, 250 * time.Millisecond
	// admissionTick is how often a peer that waits its turn looks again.
	admissionTick = 5 * time.Millisecond
)

// admission makes large messages that would not fit the budget together arrive
// one after another, so that honest peers wait where they would be disconnected.
//
// It goes by the sizes that peers claim, so it must not give a liar a way to
// stop others. A peer waits only while the messages ahead of it are moving, and
// not for those much larger than its own. After that the budget decides.
type admission struct {
	claimed, claimants int // the messages admitted and unfinished
	advanced           int // their bytes since lastProgress
	lastProgress       time.Duration
	jammed             bool // they got stuck, so nobody waits for them
}

// admitted reports whether p may go on with its unfinished message.
func (s *Socket) admitted(p *peer) bool {
	size := p.held() + p.owed
	if p.claim > 0 || size <= blockSize(batchSize) {
		return true
	}
	switch {
	case s.claimants == 0 || s.claimed+size <= s.cfg.MaxMemory/4*3:
		s.lastProgress, s.jammed = s.now(), false
	case s.jammed || size < s.claimed/s.claimants/2:
	case s.now()-s.lastProgress < stuckTime:
		return false
	default:
		s.jammed = true
	}
	p.claim = size
	s.claimed += size
	s.claimants++
	return true
}

// progress notes that n more bytes of p's have come.
func (s *Socket) progress(p *peer, n int) {
	if p.claim == 0 {
		return
	}
	if s.advanced += n; s.advanced >= progressBytes {
		s.advanced, s.lastProgress = 0, s.now()
	}
}

// unclaim notes that p's message has ended, one way or another.
func (s *Socket) unclaim(p *peer) {
	if p.claim > 0 {
		s.claimed -= p.claim
		s.claimants--
		p.claim = 0
	}
}

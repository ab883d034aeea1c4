package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/socket"
)

func TestAnApplicationThatStallsInMidBatchIsHeldBackOnlyOnce(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := New(Route, socket.Config{})
		p := &peer{s: s, state: peerGone} // so that nothing is written
		held := func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.cork.hold(p)
		}
		s.cork.quick = corkAfter
		assert.True(t, held())
		time.Sleep(time.Second)
		assert.False(t, held())
	})
}

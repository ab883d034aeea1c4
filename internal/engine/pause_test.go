package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAWriteToAnotherPeerIsNotAPause(t *testing.T) {
	defer lastDirectWrite.Store(0)
	const written = time.Hour
	first, second := &peer{s: &Socket{bornAt: time.Second}}, &peer{s: &Socket{}}
	first.lastWrite = written
	first.noteDirectWrite()
	assert.False(t, first.hasPaused(written+shortPause))
	assert.True(t, first.hasPaused(written+2*shortPause))

	second.lastWrite = time.Second + written + 2*shortPause
	second.noteDirectWrite()
	assert.False(t, first.hasPaused(written+2*shortPause))
	assert.True(t, first.hasPaused(written+4*shortPause))

	second.lastWrite = time.Second + written + 2*longPause
	second.noteDirectWrite()
	assert.True(t, first.hasPaused(written+2*longPause), "a long pause needs no other")
	first.scheduled = true
	assert.False(t, first.hasPaused(written+2*longPause), "unless a writer is on its way")
}

package jms

import (
	"context"
	"sync"
	"time"
)

// gracePeriod bounds the waits that are only a courtesy: for a node's first dials to end, and
// for homes to acknowledge a close.
const gracePeriod = time.Second

// A lifetime is the time from a node's start to its stop. Every layer of the node shares it.
type lifetime struct {
	ctx  context.Context // ends when the node stops
	stop context.CancelCauseFunc
	// running counts the goroutines that Close waits for.
	running sync.WaitGroup
}

func newLifetime() *lifetime {
	l := new(lifetime)
	l.ctx, l.stop = context.WithCancelCause(context.Background())
	return l
}

// Err returns why the node has stopped, or nil.
func (l *lifetime) Err() error { return context.Cause(l.ctx) }

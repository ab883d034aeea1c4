// Package rig starts and watches the servers that the comparisons of queues measure.
//
// Of Skein it imports rabbitmq.
package rig

import (
	"context"
	"fmt"
	"sync"
)

// A Group is tasks that end together: the first to fail ends the context of the others.
type Group struct {
	Context context.Context

	parent context.Context
	abort  context.CancelCauseFunc
	tasks  sync.WaitGroup
}

// NewGroup returns an empty Group, which also ends with parent.
func NewGroup(parent context.Context) *Group {
	ctx, abort := context.WithCancelCause(parent)
	return &Group{Context: ctx, parent: parent, abort: abort}
}

// Start runs a task, whose name goes before its error.
func (g *Group) Start(name string, task func() error) {
	g.tasks.Go(func() {
		if err := task(); err != nil {
			g.abort(fmt.Errorf("%s: %w", name, err))
		}
	})
}

// Wait returns once every task has, with the first failure unless the parent context ended.
func (g *Group) Wait() error {
	g.tasks.Wait()
	defer g.abort(nil)
	select {
	case <-g.parent.Done():
		return nil
	default:
		return context.Cause(g.Context)
	}
}

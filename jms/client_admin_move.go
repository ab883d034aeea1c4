package jms

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// moveRetry is how often a move tries a target that is full.
	moveRetry = 250 * time.Millisecond
	// searchReport is how often a move reports that it is searching for messages.
	searchReport = time.Second
	// moveGrace is how long a move whose context has ended may take to finish its last batch.
	moveGrace = 3 * time.Second
)

// MoveConfig has the optional parts of a move.
type MoveConfig struct {
	// Node is the id of the node or replica set that has the target queue, if the source queue is
	// elsewhere. The two nodes need no link between them: the messages pass through the caller.
	Node string
	// Selector chooses the messages. With none, all move.
	Selector string
	// AllowTransient lets the messages of a durable queue go to a queue that keeps them in memory.
	AllowTransient bool
	// Progress, if set, is called with the count so far each time that messages have moved,
	// and every second while the selector passes over others.
	Progress func(moved int64)
}

// Move takes the messages that are in one queue now, and adds them to another queue. Each message
// keeps its envelope, priority, delay and expiry, and its place in its message group. Move leaves
// the messages that consumers hold, and the messages behind those in their groups. It waits while
// the target is full.
//
// A message leaves the source only once the target has synced it, so no failure loses a message. If
// the caller or a link fails during a move between nodes, up to 1,024 messages may be in both
// queues. Making the same move again removes those messages from the source.
//
// The caller needs [ActionAdminister] and [ActionConsume] for the source, and [ActionSend] for the
// target.
func (a *Admin) Move(ctx context.Context, from, to Destination, cfg MoveConfig) (moved, left int64, _ error) {
	cl := a.client
	m := newMover(a, string(from), wire.MoveOp{To: string(to)})
	m.selector = cfg.Selector
	source, _, err := cl.resolveHome(ctx, a.target)
	home := source
	if err == nil && cfg.Node != "" {
		home, _, err = cl.resolveHome(ctx, cfg.Node)
	}
	if err == nil && home != source {
		err = m.probe(ctx, home)
	}
	if err != nil {
		return 0, 0, err
	}
	m.target.SetsUser, m.target.Durable = cl.peerSetsUser(source), !cfg.AllowTransient

	finishing, cancel := grace.Context(ctx, moveGrace, nil)
	defer cancel()
	for reported := time.Now(); !m.finished && err == nil; {
		before := m.moved
		err = m.step(finishing, home)
		if cfg.Progress != nil && (m.moved > before || err == nil && time.Since(reported) >= searchReport) {
			cfg.Progress(m.moved)
			reported = time.Now()
		}
		err = m.waitOut(ctx, err)
	}
	m.end(finishing)
	if m.finished {
		return m.moved, m.left, nil
	}
	return m.moved, 0, err
}

// waitOut returns nil if the move may go on after a step's result, and otherwise the reason to
// stop. After a lost link or a full target it first pauses.
func (m *mover) waitOut(ctx context.Context, result error) error {
	lostLink := errors.Is(result, ErrOutcomeUnknown) || errors.Is(result, ErrNoLeader)
	switch {
	case result == nil:
		return ctx.Err()
	case !lostLink && !errors.Is(result, ErrFull) || m.source.client.Err() != nil:
		return result
	case grace.Sleep(ctx, moveRetry) != nil:
		return fmt.Errorf("%w: %w", result, ctx.Err())
	}
	return nil
}

// peerSetsUser reports whether a linked node has said that it sets the UserID of its messages.
func (cl *client) peerSetsUser(id string) bool {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	c := cl.conns[id]
	return c != nil && c.link.SetsUser
}

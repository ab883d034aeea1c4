package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms"
)

const (
	// homeCheck is how often get checks whether a waiting consumer still has a home.
	homeCheck = time.Second
	// electionTime is how long a replica set may take to elect a leader, however short
	// --idle is. outageTime is the limit if there is no --idle.
	electionTime = 5 * time.Second
	outageTime   = 30 * time.Second
)

// leaderWait is how long get goes on while a replica set has no leader.
func (c *getCommand) leaderWait() time.Duration {
	switch {
	case c.Timeout > 0:
		return c.Timeout
	case c.Idle > 0:
		return max(c.Idle, electionTime)
	}
	return outageTime
}

// attachContext returns the context for attaching the consumer to the linked homes. It has
// a deadline only if --idle is given.
func (c *getCommand) attachContext(ctx context.Context, node *jms.Node) (context.Context, context.CancelFunc) {
	if c.Idle == 0 {
		return context.WithCancel(ctx)
	}
	limit := max(c.Idle, answerTime)
	replicatedLimit := max(limit, c.leaderWait())
	ctx, giveUp := context.WithCancelCause(ctx)
	ctx, cancel := context.WithTimeoutCause(ctx, replicatedLimit, noHomeIn(replicatedLimit))
	timer := time.AfterFunc(limit, func() {
		if !linkedToReplica(node) {
			giveUp(noHomeIn(limit))
		}
	})
	return ctx, func() {
		timer.Stop()
		cancel()
		giveUp(nil)
	}
}

func noHomeIn(limit time.Duration) error { return fmt.Errorf("reached no home in %s", limit) }

func linkedToReplica(node *jms.Node) bool {
	return slices.ContainsFunc(node.Stats().Peers, func(p jms.PeerStats) bool { return p.Replica != "" })
}

// A source is get's consumer, and what get knows about the consumer's homes.
type source struct {
	*jms.Consumer
	node       *jms.Node
	std        *streams
	replicated bool
}

// isReplicated reports whether the node has ever been seen linked to a replica.
func (s *source) isReplicated() bool {
	s.replicated = s.replicated || linkedToReplica(s.node)
	return s.replicated
}

// awaitHome waits until a home has taken the consumer. With no --idle it fails only for
// a replica set that stays without a leader.
func (c *getCommand) awaitHome(ctx context.Context, s *source, since time.Time) error {
	for told, led := false, since; ; {
		moment, cancel := context.WithTimeout(ctx, min(homeCheck, c.leaderWait()))
		err := s.WaitHomes(moment, 1)
		cancel()
		if err == nil || ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return explain(ctx, err)
		}
		limit := max(c.Idle, answerTime)
		if s.isReplicated() {
			limit = c.leaderWait()
		}
		switch leaderless := errors.Is(err, jms.ErrNoLeader); {
		case c.Idle > 0 && time.Since(since) >= limit, leaderless && time.Since(led) >= limit:
			return explainAs(moment, err, noHomeIn(limit))
		case !leaderless:
			led = time.Now()
		case !told:
			s.std.note("%v", explainAs(moment, err, errors.New("still waiting")))
			told = true
		}
	}
}

// askLeader returns a message, or [jms.ErrEmpty] only if a leader says that there is none.
// The silence of a replica that is cut off, or gone, does not show that the replica set is
// empty.
func (c *getCommand) askLeader(ctx context.Context, s *source) (*jms.Delivery, error) {
	since, limit := time.Now(), c.leaderWait()
	asking, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer from a leader in %s", limit))
	defer cancel()
	for {
		if err := c.awaitHome(ctx, s, since); err != nil {
			return nil, err
		}
		d, err := s.TryReceive(asking)
		if !errors.Is(err, jms.ErrEmpty) || len(s.Homes()) > 0 {
			return d, explain(asking, err)
		}
	}
}

package main

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms"
)

// watchForDeletion prints a note when the consumer is left with no home because the
// destination has been deleted at a home that is still linked. It prints another when a
// home takes the consumer again.
func (s *source) watchForDeletion(ctx context.Context, from jms.Destination) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	homes, deleted := s.Homes(), false
	var watching sync.WaitGroup
	watching.Go(func() {
		for grace.Sleep(ctx, homeCheck/4) == nil {
			// A link that has just come back needs a moment to attach the consumer.
			linked := linkedHomes(s.node)
			moment, cancel := context.WithTimeout(ctx, homeCheck)
			err := s.WaitHomes(moment, 1)
			cancel()
			if err == nil {
				if deleted {
					s.std.note("attached to %s", from)
				}
				homes, deleted = s.Homes(), false
				continue
			}
			if deleted || ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, jms.ErrNoLeader) || len(s.Homes()) > 0 {
				continue
			}
			stillLinked := linkedHomes(s.node)
			if i := slices.IndexFunc(homes, func(h jms.Home) bool {
				return slices.Contains(linked, h.Node) && slices.Contains(stillLinked, h.Node)
			}); i >= 0 {
				s.std.note("%s has been deleted at node %s: waiting for a home of it", from, homes[i].Node)
				deleted = true
			}
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

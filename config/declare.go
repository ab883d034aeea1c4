package config

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/internal/ratelog"
	"github.com/skeinmq/skein/jms"
)

// redeclarePause is the time between a member's attempts to declare its resources.
const redeclarePause = 100 * time.Millisecond

// A declaration is the resources that a file and its Options ask for.
type declaration struct {
	doc    *document
	wanted jms.Resources
	// queues and topics keep any settings that they have.
	queues, topics []string
}

func (f *File) declaration(o *Options) declaration {
	return declaration{&f.doc, f.declared(o), o.Queues, o.Topics}
}

// over returns what to declare at a node that has stored some resources.
func (d declaration) over(stored jms.Resources) jms.Resources {
	wanted := d.wanted
	wanted.Queues, wanted.Topics = maps.Clone(wanted.Queues), maps.Clone(wanted.Topics)
	addMissing(wanted.Queues, d.queues, stored.Queues)
	addMissing(wanted.Topics, d.topics, stored.Topics)
	return wanted
}

func declareResources(s *Service, f *File, o *Options) error {
	if s.config.Replica == "" {
		return s.declare(s.ctx, f.declaration(o))
	}
	// A name that no leader could accept must stop the start, as it does for any node.
	all := f.merged(o)
	if err := all.Check(); err != nil {
		return err
	}
	s.declareAtSet(f.declaration(o))
	return nil
}

// declareAtSet declares d in the background.
func (s *Service) declareAtSet(d declaration) {
	ctx, cancel := context.WithCancel(s.ctx)
	answered := make(chan bool, 1)
	s.running.Go(func() { answered <- s.declareUntilAnswered(ctx, d) })
	s.inForce.stopDeclaring = sync.OnceValue(func() bool {
		cancel()
		return !<-answered
	})
}

// declareUntilAnswered reports whether the set has taken or refused the resources before ctx
// ended. A refusal does not stop the member, since the set needs its vote.
func (s *Service) declareUntilAnswered(ctx context.Context, d declaration) bool {
	var retries ratelog.Limiter
	for {
		err := s.declare(ctx, d)
		if err == nil || ctx.Err() != nil || s.node.Err() != nil {
			return err == nil
		}
		if isRefusal(err) {
			for _, cause := range flatten([]error{err}) {
				s.log.Error("the replica set has refused this member's resources, so none of them is declared", "cause", cause)
			}
			return true
		}
		retries.Warn(s.log, "this member's resources are not declared yet", "cause", err)
		if grace.Sleep(ctx, redeclarePause) != nil {
			return false
		}
	}
}

// isRefusal reports whether the same declaration would fail again.
func isRefusal(err error) bool {
	return slices.ContainsFunc([]error{jms.ErrInUse, jms.ErrInvalid, jms.ErrNotFound, jms.ErrDenied, errors.ErrUnsupported},
		func(class error) bool { return errors.Is(err, class) })
}

// declare lays d over the resources that the node has stored.
func (s *Service) declare(ctx context.Context, d declaration) error {
	admin := s.node.Admin(s.node.ID())
	before, err := admin.Resources(ctx)
	if err != nil {
		return err
	}
	wanted := d.over(before)
	if err := admin.Declare(ctx, wanted); err != nil {
		return s.explainRefusal(ctx, d.doc, before, wanted, err)
	}
	// The node fills in the defaults, so only its own listing shows what changed.
	after, err := admin.Resources(ctx)
	if err != nil {
		return err
	}
	for _, r := range replacedSettings(before, after) {
		s.log.Warn("the configuration has replaced stored settings", "resource", r.resource, "changes", r.changes)
	}
	return nil
}

// explainRefusal puts the file's conflicts with the store, if it has any, in place of err.
func (s *Service) explainRefusal(ctx context.Context, d *document, stored, wanted jms.Resources, err error) error {
	if conflicts := d.conflicts(stored, wanted); errors.Is(err, jms.ErrInUse) && len(conflicts) > 0 {
		return s.explainConflicts(ctx, conflicts)
	}
	return err
}

// addMissing declares, with the default settings, the names that are neither
// declared nor stored.
func addMissing(declared map[string]jms.QueueConfig, names []string, stored map[string]jms.QueueConfig) {
	for _, text := range names {
		n := cleanName(text)
		_, isDeclared := declared[n]
		if _, isStored := stored[n]; !isDeclared && !isStored {
			declared[n] = jms.QueueConfig{}
		}
	}
}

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

// redeclarePause is the time between a replica's attempts to declare its resources.
const redeclarePause = 100 * time.Millisecond

// A declaration is the resources that a file and its Options ask for.
type declaration struct {
	doc    *document
	wanted jms.Resources
	// queues and topics are names that must exist, and that keep any settings that they
	// already have.
	queues, topics []string
}

func (f *File) declaration(o *Options) declaration {
	return declaration{&f.doc, f.declared(o), o.Queues, o.Topics}
}

// over returns what to declare at a node that has already stored the given resources.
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
	// A replica declares in the background, so check now: a name that no leader could
	// accept must stop the start, as it does for any other node.
	all := f.merged(o)
	if err := all.Check(); err != nil {
		return err
	}
	s.declareInBackground(f.declaration(o))
	return nil
}

// declareInBackground declares d at the replica set, which may not have a leader yet.
//
// A replica does the same for jms.Config.Resources, but that will not do here: what to
// declare depends on what the replica set has stored, a refusal is explained by the file's
// lines, and a reload needs to know whether the declaration is still pending.
func (s *Service) declareInBackground(d declaration) {
	ctx, cancel := context.WithCancel(s.ctx)
	answered := make(chan bool, 1)
	s.running.Go(func() { answered <- s.declareUntilAnswered(ctx, d) })
	s.inForce.stopDeclaring = sync.OnceValue(func() bool {
		cancel()
		return !<-answered
	})
}

// declareUntilAnswered retries d until the replica set accepts or refuses it, and reports
// whether that happened before ctx ended. A refusal does not stop the replica, since the
// replica set needs its vote.
func (s *Service) declareUntilAnswered(ctx context.Context, d declaration) bool {
	var retries ratelog.Limiter
	for {
		err := s.declare(ctx, d)
		if err == nil || ctx.Err() != nil || s.node.Err() != nil {
			return err == nil
		}
		if isRefusal(err) {
			for _, cause := range flatten([]error{err}) {
				s.log.Error("the replica set has refused this replica's resources, so none of them is declared", "cause", cause)
			}
			return true
		}
		retries.Warn(s.log, "this replica's resources are not declared yet", "cause", err)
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

// declare declares d, and logs each stored setting that d replaces.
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

// explainRefusal returns the file's conflicts with the stored resources, if they are the
// cause of err, and otherwise err.
func (s *Service) explainRefusal(ctx context.Context, d *document, stored, wanted jms.Resources, err error) error {
	if conflicts := d.conflicts(stored, wanted); errors.Is(err, jms.ErrInUse) && len(conflicts) > 0 {
		return s.explainConflicts(ctx, conflicts)
	}
	return err
}

// addMissing adds to declared, with the default settings, those of names that are neither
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

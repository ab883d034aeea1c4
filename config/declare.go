package config

import (
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/skeinmq/skein/internal/settings"
	"github.com/skeinmq/skein/jms"
)

// declareResources lays the resources of the file and the options over those
// that the node has stored.
func declareResources(s *Service, f *File, o *Options) error {
	admin := s.node.Admin(s.node.ID())
	before, err := admin.Resources(s.ctx)
	if err != nil {
		return err
	}
	wanted := f.declared(o)
	addMissing(wanted.Queues, o.Queues, before.Queues)
	addMissing(wanted.Topics, o.Topics, before.Topics)
	if err := admin.Declare(s.ctx, wanted); err != nil {
		if conflicts := f.doc.conflicts(before, wanted); errors.Is(err, jms.ErrInUse) && len(conflicts) > 0 {
			return explainConflicts(conflicts, s.config.Dir, s.node.Stats())
		}
		return err
	}
	// The node fills in the defaults, so only its own listing shows what changed.
	after, err := admin.Resources(s.ctx)
	if err != nil {
		return err
	}
	logChanges(s.log, jms.Queue, before.Queues, after.Queues, settings.OfQueue)
	logChanges(s.log, jms.Topic, before.Topics, after.Topics, settings.OfQueue)
	logChanges(s.log, jms.Exchange, before.Exchanges, after.Exchanges, settings.OfExchange)
	return nil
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

func logChanges[C any](log *slog.Logger, kind func(string) jms.Destination, before, after map[string]C, describe func(C) settings.List) {
	for _, n := range slices.Sorted(maps.Keys(before)) {
		if changes := settings.Changes(describe(before[n]), describe(after[n])); changes != "" {
			log.Warn("the configuration has replaced stored settings", "resource", kind(n), "changes", changes)
		}
	}
}

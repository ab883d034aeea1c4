package config

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/settings"
	"github.com/skeinmq/skein/jms"
)

// listTimeout is how long a replica waits for its replica set to list the resources.
const listTimeout = 3 * time.Second

// reconfigureNode gives the node its new settings and resources, and returns the resources
// that the node had before. It returns nil for those if the node is a replica whose replica
// set does not answer: the resources are then declared in the background.
func (r *reload) reconfigureNode(ctx context.Context) (before *jms.Resources, result jms.ReloadResult, err error) {
	d, now := r.file.declaration(&r.options), &r.inForce
	if all := r.file.merged(&r.options); r.config.Replica != "" {
		if err := all.Check(); err != nil {
			return nil, result, err
		}
	}
	// Stop declaring an older file's resources, or they could overwrite these.
	stop := now.stopDeclaring
	now.stopDeclaring = nil
	if stop != nil && stop() {
		defer func() {
			if err != nil {
				r.declareInBackground(now.file.declaration(&now.options))
			}
		}()
	}
	if before, err = r.storedResources(ctx); err != nil {
		return nil, result, err
	}
	cfg := r.cfg
	if before != nil {
		cfg.Resources = d.over(*before)
	}
	if result, err = r.node.Reconfigure(ctx, cfg); err != nil {
		if before != nil {
			err = r.explainRefusal(ctx, d.doc, *before, cfg.Resources, err)
		}
		return nil, result, err
	}
	if before == nil && len(resourceNames(r.file.merged(&r.options))) > 0 {
		r.declareInBackground(d)
		result.Warnings = append(result.Warnings, "the resources will be declared once the replica set has a leader")
	}
	return before, result, nil
}

// storedResources returns the resources that the node has stored, or nil if the node is a
// replica whose replica set does not answer.
func (s *Service) storedResources(ctx context.Context) (*jms.Resources, error) {
	admin, bounded := s.node.Admin(s.node.ID()), ctx
	if s.config.Replica != "" {
		if s.node.Stats().ReplicaSet.Leader == "" {
			return nil, nil
		}
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, listTimeout)
		defer cancel()
	}
	stored, err := admin.Resources(bounded)
	switch {
	case err == nil:
		return &stored, nil
	case bounded.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, err
}

// reportResources reports the resources that the reload has declared or changed, and those
// that have left the configuration. The node fills in the defaults, so only its own listing
// shows what changed.
func (r *reload) reportResources(before *jms.Resources) {
	declared, ever := r.file.resourceNames(&r.options), r.inForce.declared
	var stored map[string]bool
	if before != nil {
		if after, _ := r.storedResources(r.ctx); after != nil { // without the listing, the report is only shorter
			had := resourceNames(*before)
			stored = resourceNames(*after)
			for _, n := range sortedKeys(stored) {
				if !had[n] && declared[n] {
					r.changed("%s: declared", n)
				}
			}
			for _, change := range replacedSettings(*before, *after) {
				r.changed("%s: %s", change.resource, change.changes)
			}
		}
	}
	maps.Copy(ever, declared)
	for _, n := range sortedKeys(ever) {
		switch {
		case declared[n]:
		case stored != nil && !stored[n]: // an administrator has deleted it
			delete(ever, n)
		default:
			r.report.Undeclared = append(r.report.Undeclared, n)
		}
	}
}

// resourceNames names all that f and o declare, and the subscriptions of f's bridges.
func (f *File) resourceNames(o *Options) map[string]bool {
	all := f.merged(o)
	for n, b := range f.doc.Bridges {
		all.Subscriptions = append(all.Subscriptions, b.subscriptions(n)...)
	}
	return resourceNames(all)
}

func resourceNames(r jms.Resources) map[string]bool {
	names := map[string]bool{}
	for n := range r.Queues {
		names[string(jms.Queue(n))] = true
	}
	for n := range r.Topics {
		names[string(jms.Topic(n))] = true
	}
	for n := range r.Exchanges {
		names[string(jms.Exchange(n))] = true
	}
	for _, s := range r.Subscriptions {
		n := "subscription:" + cleanName(s.Name)
		if s.ClientID != "" {
			n += " of the client id " + cleanName(s.ClientID)
		}
		names[n] = true
	}
	for _, b := range r.Bindings {
		names[bindingName(b, r.Exchanges[b.Exchange].Kind)] = true
	}
	return names
}

// bindingName describes b. kind is the kind of b's source exchange, which matters because
// only some kinds store a key.
func bindingName(b jms.Binding, kind jms.ExchangeKind) string {
	from, to := jms.Exchange(b.Exchange), jms.Queue(b.Queue)
	if b.Topic != "" {
		from = jms.Topic(b.Topic)
	}
	if b.ToExchange != "" {
		to = jms.Exchange(b.ToExchange)
	}
	n := fmt.Sprintf("the binding of %s to %s", to, from)
	if b.Key != "" && kind != jms.FanoutExchange && kind != jms.HeadersExchange {
		n += fmt.Sprintf(" by %q", b.Key)
	}
	var conditions []string
	for _, c := range b.Match {
		conditions = append(conditions, c.Property)
		if c.Value.Type() != codec.TypeMissing {
			conditions[len(conditions)-1] += fmt.Sprintf("=%v", c.Value)
		}
	}
	slices.Sort(conditions)
	if len(conditions) > 0 {
		n += fmt.Sprintf(" on %q", conditions)
	}
	return n
}

// A replacement is a stored resource whose settings a declaration has changed.
type replacement struct {
	resource jms.Destination
	changes  string
}

func replacedSettings(before, after jms.Resources) []replacement {
	return slices.Concat(
		replaced(jms.Queue, before.Queues, after.Queues, settings.OfQueue),
		replaced(jms.Topic, before.Topics, after.Topics, settings.OfQueue),
		replaced(jms.Exchange, before.Exchanges, after.Exchanges, settings.OfExchange),
	)
}

func replaced[C any](kind func(string) jms.Destination, before, after map[string]C, describe func(C) settings.List) (found []replacement) {
	for _, n := range sortedKeys(before) {
		now, exists := after[n]
		if changes := settings.Changes(describe(before[n]), describe(now)); exists && changes != "" {
			found = append(found, replacement{kind(n), changes})
		}
	}
	return found
}

package home

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A drain copies no declarations. What the other homes lack does not keep the node from being
// switched off, but it changes what becomes of later sends, so the operator is warned.

// warn adds a warning for each destination that no other home can take over, and a job for each
// binding and empty durable subscription, which only the other homes can confirm that they have.
func (r *drainReview) warn() {
	h := r.home
	for _, destination := range h.destinations() {
		if !r.isCovered(destination) {
			r.status.Warnings = append(r.status.Warnings, fmt.Sprintf("no other linked home has %s with the same settings, so sends to that wait", destination))
		}
	}
	slices.Sort(r.status.Warnings)
	r.status.Warnings = r.status.Warnings[:min(len(r.status.Warnings), wire.MaxDrainEntries)]

	for _, s := range h.subscriptions {
		if s.terms.Durable && s.backlog.Len() == 0 { // one with messages cannot be moved without it
			r.confirm(s.destination, wire.MoveOp{To: wire.QueuePrefix + s.Name, Topic: s.destination, Durable: true}, "subscription:"+s.terms.Name)
		}
	}
	r.confirmBindings(h.builtin)
	for _, e := range h.exchanges {
		r.confirmBindings(e)
	}
}

func (r *drainReview) confirmBindings(e *exchange) {
	for _, b := range e.bindings {
		if q := b.queue; q == nil || q.Session == "" && !unannounced(q.destination) { // others end with their clients
			r.confirm(b.Source(), wire.MoveOp{To: b.Source(), Binding: b.id}, b.Label())
		}
	}
}

// confirm adds a job that looks for something at the other homes of a destination, if there are any.
func (r *drainReview) confirm(destination string, target wire.MoveOp, what string) {
	if homes := r.homesOf(destination); len(homes) > 0 {
		r.jobs = append(r.jobs, DrainJob{Destination: target.To, Task: Confirm, Target: target, Homes: homes, What: what})
	}
}

// isCovered reports whether sends to a destination lose nothing when this node goes.
func (r *drainReview) isCovered(destination string) bool {
	h := r.home
	name, isExchange := strings.CutPrefix(destination, wire.ExchangePrefix)
	switch {
	case isExchange && len(h.exchanges[name].bindings) == 0 && h.exchanges[name].Alternate == "": // it takes nothing here either
		return true
	case slices.Contains(h.keyed.partitions[destination].Homes, h.id):
		return len(r.keyedHomesOf(destination)) > 0
	}
	return h.isImplicit(destination) || len(r.homesOf(destination)) > 0
}

// checkHasBinding answers a draining node, which asks about one of a destination's bindings.
func (h *Home) checkHasBinding(source, id string) error {
	e := h.builtin
	if name, isExchange := strings.CutPrefix(source, wire.ExchangePrefix); isExchange {
		e = h.exchanges[name]
	}
	if e == nil || e.bindings[id] == nil || e.bindings[id].Source() != source {
		return wire.NotFound.Errorf("node %s has no such binding of %s", h.id, source)
	}
	return nil
}

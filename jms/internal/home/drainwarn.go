package home

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A drain copies no declarations. The node can be switched off even if the other homes lack
// some of its declarations, but later sends then behave differently. So the operator is warned.

// warn adds a warning for each destination that no other home can take over. It also adds a job
// for each binding and each empty durable subscription, since the only way to know whether
// another home has those is to ask.
func (r *drainReview) warn() {
	h := r.home
	for _, destination := range h.destinations() {
		if !r.hasReplacement(destination) {
			r.status.Warnings = append(r.status.Warnings, fmt.Sprintf("no other linked home has %s with the same settings, so sends to that wait", destination))
		}
	}
	slices.Sort(r.status.Warnings)
	r.status.Warnings = r.status.Warnings[:min(len(r.status.Warnings), wire.MaxDrainEntries)]

	for _, s := range h.subscriptions {
		if s.terms.Durable && s.backlog.Len() == 0 { // for one with messages, the move itself checks
			r.addVerifyJob(s.destination, wire.MoveOp{To: wire.QueuePrefix + s.Name, Topic: s.destination, Durable: true}, "subscription:"+s.terms.Name)
		}
	}
	r.verifyBindings(h.builtin)
	for _, e := range h.exchanges {
		r.verifyBindings(e)
	}
}

func (r *drainReview) verifyBindings(e *exchange) {
	for _, b := range e.bindings {
		if q := b.queue; q == nil || q.Session == "" && !isReserved(q.destination) { // the other queues end with their clients
			r.addVerifyJob(b.Source(), wire.MoveOp{To: b.Source(), Binding: b.id}, b.Label())
		}
	}
}

// addVerifyJob adds a job that looks for target at the other homes of a destination, if the
// destination has other homes.
func (r *drainReview) addVerifyJob(destination string, target wire.MoveOp, what string) {
	if homes := r.homesOf(destination); len(homes) > 0 {
		r.jobs = append(r.jobs, DrainJob{Destination: target.To, Task: VerifyDeclared, Target: target, Homes: homes, What: what})
	}
}

// hasReplacement reports whether sends to a destination will work as before once this node has
// gone.
func (r *drainReview) hasReplacement(destination string) bool {
	h := r.home
	name, isExchange := strings.CutPrefix(destination, wire.ExchangePrefix)
	switch {
	case isExchange && len(h.exchanges[name].bindings) == 0 && h.exchanges[name].Alternate == "": // the exchange routes nothing here either
		return true
	case slices.Contains(h.keyed.partitions[destination].Homes, h.id):
		return len(r.keyedHomesOf(destination)) > 0
	}
	return h.isImplicit(destination) || len(r.homesOf(destination)) > 0
}

// checkHasBinding answers a draining node that asks whether this home has a certain binding.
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

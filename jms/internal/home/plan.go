package home

import "github.com/skeinmq/skein/jms/internal/wire"

// A plan is what a declaration is about to add, which its other parts may name.
type plan struct {
	queues    map[string]bool
	exchanges map[string]string // their kinds
	topics    topics
}

func newPlan(res *wire.Resources) *plan {
	p := &plan{queues: map[string]bool{}, exchanges: map[string]string{}}
	for _, q := range res.Queues {
		p.queues[q.Name] = true
	}
	for _, e := range res.Exchanges {
		p.exchanges[e.Name] = e.Kind
	}
	for _, t := range res.Topics {
		p.topics.add(t)
	}
	return p
}

// countNew returns how many of res the Home does not have yet.
func (h *Home) countNew(res *wire.Resources) (count int) {
	note := func(missing bool) {
		if missing {
			count++
		}
	}
	for _, q := range res.Queues {
		note(h.queues[q.Name] == nil)
	}
	for _, t := range res.Topics {
		note(h.topics.byName[t.Name].Name == "")
	}
	for _, s := range res.Subscriptions {
		note(h.subscriptions[subscriptionName(&s)] == nil)
	}
	for _, e := range res.Exchanges {
		note(h.exchanges[e.Name] == nil)
	}
	for _, b := range res.Bindings {
		e := h.exchangeOf(&b)
		note(e == nil || e.bindings[b.ID()] == nil)
	}
	return count
}

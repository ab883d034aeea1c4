package home

import "github.com/skeinmq/skein/jms/internal/wire"

// pendingResources are the resources that a declaration is about to add. Other parts of the
// same declaration may refer to them.
type pendingResources struct {
	queues    map[string]bool
	exchanges map[string]string // the kind of each
	topics    topics
}

func newPendingResources(res *wire.Resources) *pendingResources {
	p := &pendingResources{queues: map[string]bool{}, exchanges: map[string]string{}}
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

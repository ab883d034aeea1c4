package home

import (
	"errors"
	"fmt"
	"net/url"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// subscriptionName returns the name of the queue of a durable or shared
// subscription. As in JMS, the two have a name space each.
func subscriptionName(s *wire.Subscription) string {
	space := "shared"
	if s.Durable {
		space = "durable"
	}
	return wire.Reserved + space + "/" + url.PathEscape(s.ClientID) + "/" + s.Name
}

// subscriptionQueue defines the queue of s, after its topic.
func subscriptionQueue(def wire.Queue, name string, s *wire.Subscription) wire.Queue {
	def.Name, def.Storage, def.Exclusive, def.AutoDelete = name, "", !s.Shared, !s.Durable
	return def
}

// prepareSubscription cleans r's subscription. If one of that name exists, the
// peer must be allowed its topic too, or it could end a stranger's.
func (p *Peer) prepareSubscription(r *request) error {
	if r.Subscription == nil {
		return errors.New("an unsubscribe needs a subscription")
	}
	r.Subscription.Durable = r.Subscription.Durable || r.Kind == wire.Unsubscribe
	if err := r.Subscription.Clean(); err != nil {
		return err
	}
	h := p.home
	declared := false
	h.mu.Lock()
	if q := h.queues[subscriptionName(r.Subscription)]; q != nil {
		r.replaces, declared = q.destination(), q.Declared
	}
	h.mu.Unlock()
	if declared && r.Kind == wire.Unsubscribe {
		r.mayDeclare = true
		return p.allow(wire.MayDeclare, r.replaces)
	}
	if r.replaces == "" || r.replaces == r.Destination {
		return nil
	}
	return p.allow(wire.MayConsume, r.replaces)
}

// subscribe returns the queue of the subscription that an attach names.
func (p *Peer) subscribe(r *request) (*queue, error) {
	h := p.home
	var s wire.Subscription
	if r.Subscription != nil {
		s = *r.Subscription
	}
	_, s.Topic = wire.Split(r.Destination)
	s.Selector = r.Selector
	if !h.topics.overlap(s.Topic) {
		return nil, h.notHome(r.Destination)
	}
	if _, temporary := wire.ParseTemporary(r.Destination); temporary && s.Durable {
		return nil, errors.New("a temporary topic cannot have a durable subscription")
	}
	name := subscriptionName(&s)
	if s.Name == "" {
		name = fmt.Sprintf("%sprivate/%s/%d", wire.Reserved, p.link.Node, r.Consumer)
	}
	if q := h.queues[name]; q != nil && q.destination() != r.replaces && q.destination() != r.Destination {
		return nil, wire.InUse.Errorf("subscription %s has just been made for another topic", s.Name)
	}
	if err := h.checkSubscription(name, &s); err != nil {
		return nil, err
	}
	return h.ensureSubscription(name, &s, p.link.Node), nil
}

// checkSubscription reports whether s can be made, or be what name now is.
func (h *Home) checkSubscription(name string, s *wire.Subscription) error {
	switch q := h.queues[name]; {
	case s.Durable && h.disk == nil:
		return h.needsDisk("subscription " + s.Name)
	case q == nil:
		return h.checkCount(1)
	case *q.Subscription == *s:
		return nil
	case q.Declared:
		return wire.InUse.Errorf("subscription %s is declared with other settings, which its consumers must give: %s", s.Name, q.Subscription.Settings())
	case q.Subscription.Shared != s.Shared:
		return wire.InUse.Errorf("subscription %s cannot change between shared and unshared: unsubscribe first", s.Name)
	case len(q.views) > 0:
		return wire.InUse.Errorf("subscription %s has a consumer, with another topic or selector", s.Name)
	}
	return nil
}

// checkDeclaredSubscription is stricter than an attach: a declaration never
// drops messages.
func (h *Home) checkDeclaredSubscription(s *wire.Subscription, coming *plan) error {
	name := subscriptionName(s)
	if q := h.queues[name]; q != nil && *q.Subscription != *s {
		return wire.InUse.Errorf("subscription %s exists with other settings: unsubscribe first", s.Name)
	}
	if !h.topics.overlap(s.Topic) && !coming.topics.overlap(s.Topic) {
		return h.notHome(wire.TopicPrefix + s.Topic)
	}
	return h.checkSubscription(name, s)
}

// ensureSubscription returns the queue of s. As in JMS, a subscription whose
// topic or selector changes starts afresh.
func (h *Home) ensureSubscription(name string, s *wire.Subscription, owner string) *queue {
	q, since := h.queues[name], h.now
	if q != nil && *q.Subscription != *s {
		q.delete()
		q, since = nil, max(since, q.Since+1)
	}
	if q == nil {
		shelf := h.memory
		if s.Durable {
			shelf = h.disk
		}
		def, _ := h.topics.ruling(s.Topic)
		return h.createQueue(shelf, definition{Queue: subscriptionQueue(def, name, s), Subscription: s, Since: since, Owner: owner})
	}
	if owner != "" && owner != q.Owner && len(q.views) == 0 {
		q.Owner = owner
		q.save()
	}
	return q
}

// unsubscribe deletes a durable subscription. If r gives the time when it began,
// a later one of the same name is safe from a request that comes again.
func (h *Home) unsubscribe(r *request) error {
	switch q := h.queues[subscriptionName(r.Subscription)]; {
	case q == nil || q.destination() != r.replaces || r.Since != 0 && r.Since != q.Since:
		return wire.NotFound.Errorf("node %s has no subscription %s", h.id, r.Subscription.Name)
	case q.Declared && !r.mayDeclare:
		return wire.InUse.Errorf("subscription %s has just been declared", r.Subscription.Name)
	case len(q.views) > 0:
		return wire.InUse.Errorf("subscription %s has a consumer: close it first", r.Subscription.Name)
	default:
		q.delete()
		q.shelf.promise()
		return nil
	}
}

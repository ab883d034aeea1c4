package home

import (
	"errors"
	"fmt"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// prepareSubscription cleans r's subscription. If a subscription of that name exists, the peer
// must also have the right to its topic. Otherwise the peer could end or replace someone else's
// subscription.
func (p *Peer) prepareSubscription(r *request) error {
	if r.Subscription == nil {
		return errors.New("an unsubscribe needs a subscription")
	}
	r.Subscription.Durable = r.Subscription.Durable || r.Kind == wire.Unsubscribe
	if err := r.Subscription.Clean(); err != nil {
		return err
	}
	h := p.home
	h.mu.Lock()
	if s := h.subscriptions[subscriptionName(r.Subscription)]; s != nil {
		r.existing = checkedSubscription{s.destination, s.declared}
	}
	h.mu.Unlock()
	switch topic := r.existing.destination; {
	case r.existing.declared && r.Kind == wire.Unsubscribe:
		return p.allow(wire.MayDeclare, topic)
	case topic != "" && topic != r.Destination:
		return p.allow(wire.MayConsume, topic)
	}
	return nil
}

// A checkedSubscription is a subscription as it was when the guard was asked about it. The Home
// is not locked while the guard runs, so the subscription may have changed since.
type checkedSubscription struct {
	destination string
	declared    bool
}

// subscriptionDispatcher returns the dispatcher for a consumer that attaches to a topic, and
// creates the subscription if necessary. As in JMS, a subscription whose topic or selector
// changes is deleted and created afresh.
func (p *Peer) subscriptionDispatcher(r *request) (*dispatcher, error) {
	h := p.home
	var terms wire.Subscription
	if r.Subscription != nil {
		terms = *r.Subscription
	}
	_, terms.Topic = wire.Split(r.Destination)
	terms.Selector = r.Selector
	name := subscriptionName(&terms)
	if terms.Name == "" {
		name = fmt.Sprintf("%s%s/%d", wire.PrivatePrefix, p.Node, r.Consumer)
	}
	s := h.subscriptions[name]
	if err := h.checkSubscribe(r, &terms, s); err != nil {
		return nil, err
	}

	switch {
	case s == nil:
		s = h.createSubscription(name, &terms, p.Node, h.now)
	case s.terms != terms:
		s.delete()
		s = h.createSubscription(name, &terms, p.Node, max(h.now, s.since+1))
	case s.owner != p.Node && s.consumers == 0:
		s.owner = p.Node
		s.save()
	}
	r.reply.Since = s.since
	return s.dispatcherFor("", nil), nil // a subscription's selector is applied before a message is stored
}

// checkSubscribe returns an error unless an attach can have a subscription on these terms. old
// is the subscription that has the same name now, or nil.
func (h *Home) checkSubscribe(r *request, terms *wire.Subscription, old *subscription) error {
	switch _, temporary := wire.ParseTemporary(r.Destination); {
	case !h.topics.overlap(terms.Topic):
		return h.notHome(r.Destination)
	case terms.Durable && temporary:
		return errors.New("a temporary topic cannot have a durable subscription")
	case terms.Durable && h.disk == nil:
		return h.needsDisk("subscription " + terms.Name)
	case old == nil:
		return h.checkCount(1)
	case old.destination != r.existing.destination && old.destination != r.Destination:
		return wire.InUse.Errorf("subscription %s has just been made for another topic", terms.Name)
	case old.terms == *terms && old.Exclusive && old.consumers > 0:
		return wire.InUse.Errorf("subscription %s has a consumer, and is not shared", terms.Name)
	case old.terms == *terms:
		return nil
	case old.declared:
		return wire.InUse.Errorf("subscription %s is declared with other settings, which its consumers must give: %s", terms.Name, old.terms.Settings())
	case old.terms.Shared != terms.Shared:
		return wire.InUse.Errorf("subscription %s cannot change between shared and unshared: unsubscribe first", terms.Name)
	case old.consumers > 0:
		return wire.InUse.Errorf("subscription %s has a consumer, with another topic or selector", terms.Name)
	}
	return nil
}

// checkDeclaredSubscription is stricter than checkSubscribe: a declaration never replaces a
// subscription, since that would drop its messages.
func (h *Home) checkDeclaredSubscription(terms *wire.Subscription, pending *pendingResources) error {
	switch old := h.subscriptions[subscriptionName(terms)]; {
	case old != nil && old.terms != *terms:
		return wire.InUse.Errorf("subscription %s exists with other settings (%s): declare it with those, or unsubscribe first", terms.Name, old.terms.Settings())
	case !h.topics.overlap(terms.Topic) && !pending.topics.overlap(terms.Topic):
		return h.notHome(wire.TopicPrefix + terms.Topic)
	case h.disk == nil:
		return h.needsDisk("subscription " + terms.Name)
	}
	return nil
}

func (h *Home) declareSubscription(terms *wire.Subscription) {
	name := subscriptionName(terms)
	s := h.subscriptions[name]
	if s == nil {
		s = h.createSubscription(name, terms, "", h.now)
	}
	if !s.declared {
		s.declared = true
		s.save()
	}
}

// unsubscribe deletes a durable subscription. r may give the time at which the subscription
// began. A request that is sent again then cannot delete a newer subscription of the same name.
func (h *Home) unsubscribe(r *request) error {
	switch s := h.subscriptions[subscriptionName(r.Subscription)]; {
	case s == nil || s.destination != r.existing.destination || r.Since != 0 && r.Since != s.since:
		return wire.NotFound.Errorf("node %s has no subscription %s", h.id, r.Subscription.Name)
	case s.declared && !r.existing.declared:
		return wire.InUse.Errorf("subscription %s has just been declared", r.Subscription.Name)
	case s.consumers > 0:
		return wire.InUse.Errorf("subscription %s has a consumer: close it first", r.Subscription.Name)
	default:
		s.delete()
		s.storage.requireSync()
		return nil
	}
}

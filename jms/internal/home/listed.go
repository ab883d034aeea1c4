package home

import (
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A listedQueue is what Stats shows under one name: a queue, a subscription, a queue of the
// outbox, or one lane of an outbox queue.
type listedQueue struct {
	*buffer
	queue  *queue       // nil in the outbox
	outbox *outboxQueue // nil elsewhere
	lane   *lane        // nil unless the name is a lane's
}

// prepareListed cleans the name of a listed queue, parses the selector, and checks that p may
// take each of the actions on that queue. Rights follow the messages: a subscription needs the
// rights to its topic, and an outbox queue needs the rights to its destination.
func (p *Peer) prepareListed(r *request, actions ...wire.Action) (err error) {
	if r.Destination, err = wire.CleanListed(r.Destination); err != nil {
		return err
	}
	source := p.home.sourceOf(r.Destination)
	if source == "" {
		if r.Kind != wire.Purge { // a purge by a peer with no rights must be denied, as in the first release
			return p.home.notHome(r.Destination)
		}
		source = r.Destination
	}
	r.existing.destination = source
	for _, action := range actions {
		if err := p.allowListed(action, r.Destination, source); err != nil {
			return err
		}
	}
	return r.parseSelector()
}

// sourceOf returns the destination to which the messages of a listed queue were sent. It
// returns "" for a subscription that does not exist. The caller must not hold h.mu.
func (h *Home) sourceOf(destination string) string {
	name, _ := strings.CutPrefix(destination, wire.QueuePrefix)
	switch kind := wire.KindOf(name); {
	case kind == wire.KindOutbox:
		return strings.TrimPrefix(name, wire.OutboxPrefix)
	case kind == wire.KindLane:
		_, source, _ := strings.Cut(strings.TrimPrefix(name, wire.LanePrefix), "/")
		return source
	case !kind.IsSubscription():
		return destination
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.subscriptions[name]; s != nil {
		return s.destination
	}
	return ""
}

// allowListed is allow for a listed queue whose messages were sent to source. A rule that names
// the queue itself can let a peer administer the queue, but never read it.
func (p *Peer) allowListed(action wire.Action, queue, source string) error {
	if action == wire.MayAdminister && queue != source && p.allow(action, queue) == nil {
		return nil
	}
	err := p.allow(action, source)
	if _, temporary := wire.ParseTemporary(source); err == nil || !temporary {
		return err
	}
	// Apart from its owner, only an administrator of the whole node can reach a temporary
	// destination.
	switch {
	case p.Self:
		return nil
	case p.Guard(wire.MayAdminister, "") != nil:
		return err
	}
	return p.Guard(action, source)
}

// findListed returns the queue that r names. prepareListed must have accepted r.
func (h *Home) findListed(r *request) (l listedQueue, _ error) {
	name, isQueue := strings.CutPrefix(r.Destination, wire.QueuePrefix)
	if !isQueue {
		return l, wire.Invalid.Errorf("%s holds no messages: name a queue, or a subscription's", r.Destination)
	}
	l.queue, l.lane = h.queueNamed(name), h.outbox.laneNamed(name)
	if destination, ok := strings.CutPrefix(name, wire.OutboxPrefix); ok {
		l.outbox = h.outbox.queues[destination]
	}
	switch {
	case l.queue != nil:
		l.buffer = l.queue.buffer
	case l.lane != nil:
		l.outbox, l.buffer = l.lane.queue, l.lane.queue.buffer
	case l.outbox != nil:
		l.buffer = l.outbox.buffer
	default:
		return l, h.notHome(r.Destination)
	}
	if l.destination != r.existing.destination {
		return l, wire.InUse.Errorf("%s has just been made for another topic", r.Destination)
	}
	return l, nil
}

// prepareFindSubscription looks up the subscription that r names, and puts its queue and its
// topic in r. If both a durable and a shared subscription have the name, it chooses the durable
// one.
func (p *Peer) prepareFindSubscription(r *request) error {
	if r.Subscription == nil || strings.TrimSpace(r.Subscription.Name) == "" {
		return wire.Invalid.Errorf("give the subscription's name")
	}
	terms := wire.Subscription{ClientID: r.Subscription.ClientID, Name: r.Subscription.Name, Durable: true}
	if err := terms.Clean(); err != nil {
		return err
	}
	for _, terms.Durable = range []bool{true, false} {
		r.Destination = wire.QueuePrefix + subscriptionName(&terms)
		topic := p.home.sourceOf(r.Destination)
		if topic == "" {
			continue
		}
		r.existing.destination = topic
		err := p.allowListed(wire.MayConsume, r.Destination, topic)
		if err != nil && p.allowListed(wire.MayAdminister, r.Destination, topic) == nil {
			return nil
		}
		return err
	}
	if terms.ClientID == "" {
		return wire.NotFound.Errorf("node %s has no subscription %s without a client id", p.home.id, terms.Name)
	}
	return wire.NotFound.Errorf("node %s has no subscription %s with the client id %s", p.home.id, terms.Name, terms.ClientID)
}

// answerFindSubscription answers with what prepareFindSubscription found.
func answerFindSubscription(r *request) {
	_, topic := wire.Split(r.existing.destination)
	r.reply.Destination, r.reply.Subscription = r.Destination, &wire.Subscription{Topic: topic}
}

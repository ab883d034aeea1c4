package jms

import (
	"context"
	"time"
)

// leaderTimeout is how long a call that has no context waits for a replica set to have a leader.
const leaderTimeout = 10 * time.Second

// Declare makes this node a home of resources: of all of them, or on an error
// none. Those that exist take the new settings, and keep their messages.
//
// A member of a replica set declares them at the set. It waits up to 10 s for a leader, as
// its other calls with no context do.
func (n *Node) Declare(r Resources) error {
	return n.administerSelf(func(ctx context.Context, a *Admin) error { return a.Declare(ctx, r) })
}

// DeclareQueue is Declare for one queue.
func (n *Node) DeclareQueue(name string, cfg QueueConfig) error {
	return n.Declare(Resources{Queues: map[string]QueueConfig{name: cfg}})
}

// DeclareTopic is Declare for the topics that match a pattern.
func (n *Node) DeclareTopic(pattern string, cfg QueueConfig) error {
	return n.Declare(Resources{Topics: map[string]QueueConfig{pattern: cfg}})
}

// DeclareExchange is Declare for one exchange and some bindings, which are to
// that exchange unless they name another.
func (n *Node) DeclareExchange(name string, cfg ExchangeConfig, bindings ...Binding) error {
	r := Resources{Exchanges: map[string]ExchangeConfig{name: cfg}}
	for _, b := range bindings {
		if b.Exchange == "" && b.Topic == "" {
			b.Exchange = name
		}
		r.Bindings = append(r.Bindings, b)
	}
	return n.Declare(r)
}

// TemporaryQueue declares a transient queue with a name of its own, for a
// message's ReplyTo. Only this node may consume from it, and any may send that is
// linked to this one, or to a home of this one. It lasts until Delete or Close.
func (n *Node) TemporaryQueue() (Destination, error) {
	name := n.client.temporaryName()
	return Queue(name), n.DeclareQueue(name, QueueConfig{Storage: Transient})
}

// TemporaryTopic is like TemporaryQueue, for a topic.
func (n *Node) TemporaryTopic() (Destination, error) {
	name := n.client.temporaryName()
	return Topic(name), n.DeclareTopic(name, QueueConfig{Storage: Transient})
}

// Delete undoes the declaration of a destination at this node. A queue's
// messages go with it, and so do the bindings and subscriptions that are left
// without it.
func (n *Node) Delete(d Destination) error {
	return n.administerSelf(func(ctx context.Context, a *Admin) error { return a.Delete(ctx, d) })
}

// DeleteBindings removes bindings that were declared with the same values: all of
// them, or on an error none.
func (n *Node) DeleteBindings(bindings ...Binding) error {
	return n.administerSelf(func(ctx context.Context, a *Admin) error { return a.DeleteBindings(ctx, bindings...) })
}

// Admin returns an Admin of the node with this id, which may be n's own.
// [Node.WaitPeer] tells the id at an endpoint.
func (n *Node) Admin(id string) *Admin { return n.client.admin(id) }

// administerSelf is for a call of the node's that has no context.
func (n *Node) administerSelf(do func(context.Context, *Admin) error) error {
	ctx := context.Background()
	if n.replica != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, leaderTimeout)
		defer cancel()
	}
	return do(ctx, n.Admin(n.ID()))
}

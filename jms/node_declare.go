package jms

import (
	"context"
	"time"
)

// leaderTimeout is how long a call that has no context waits for a replica set to have a leader.
const leaderTimeout = 10 * time.Second

// Declare makes this node a home of all the resources in r or, on an error, of none. Resources that
// exist already take the new settings, and keep their messages.
//
// A replica declares the resources at its replica set. It waits up to 10 s for a leader, as it does
// in its other calls that take no context.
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

// DeclareExchange is Declare for one exchange and some bindings, which bind to that exchange unless
// they name another exchange or a topic.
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

// TemporaryQueue declares a transient queue with a unique name, for use as a message's ReplyTo.
// Only this node may consume from the queue. Any node may send to it that is linked to this node,
// or to a home that this node is linked to. The queue lasts until Delete or Close.
func (n *Node) TemporaryQueue() (Destination, error) {
	name := n.client.temporaryName()
	return Queue(name), n.DeclareQueue(name, QueueConfig{Storage: Transient})
}

// TemporaryTopic is like TemporaryQueue, for a topic.
func (n *Node) TemporaryTopic() (Destination, error) {
	name := n.client.temporaryName()
	return Topic(name), n.DeclareTopic(name, QueueConfig{Storage: Transient})
}

// Delete undoes the declaration of a destination at this node. A queue's messages are deleted with
// it, and so are the bindings and subscriptions that depend on the destination.
func (n *Node) Delete(d Destination) error {
	return n.administerSelf(func(ctx context.Context, a *Admin) error { return a.Delete(ctx, d) })
}

// DeleteBindings removes bindings that were declared with the same values: all of
// them, or on an error none.
func (n *Node) DeleteBindings(bindings ...Binding) error {
	return n.administerSelf(func(ctx context.Context, a *Admin) error { return a.DeleteBindings(ctx, bindings...) })
}

// Admin returns an Admin of the node with this id, which may be n's own. [Node.WaitPeer] returns
// the id of the node at an endpoint.
func (n *Node) Admin(id string) *Admin { return n.client.admin(id) }

// administerSelf calls do with the node's own Admin, for a method of Node that takes no context.
func (n *Node) administerSelf(do func(context.Context, *Admin) error) error {
	ctx := context.Background()
	if n.replica != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, leaderTimeout)
		defer cancel()
	}
	return do(ctx, n.Admin(n.ID()))
}

package jms

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A peer counts as a home only of the destinations that the policy lets it host. The rest of what
// it announces is kept in conn.ignored, in case a reload gives it the right. Only the link's
// handler changes conn.ignored and conn.hosted, so the code here reads both without the client's
// lock.

// filterHomes takes out of an announcement the destinations that c's node may not be a home of.
func (c *conn) filterHomes(op *wire.Op) {
	ignored := wire.Op{Remove: op.Remove}
	op.Add = slices.DeleteFunc(op.Add, func(destination string) bool {
		err := c.mayHost(destination)
		if err != nil {
			c.client.log.Warn("ignoring a home", "node", c.link.Node, "cause", err)
			ignored.Add = append(ignored.Add, destination)
		}
		return err != nil
	})
	for i, k := range op.Keyed {
		if c.mayHost(k.Destination) != nil {
			// The node must not appear to have no keyed destinations, or its partitions would move.
			ignored.Keyed, op.Keyed[i] = append(ignored.Keyed, k), hosted.Withheld
		} else {
			ignored.Keyed = append(ignored.Keyed, wire.Keyed{Destination: k.Destination})
		}
	}
	c.ignored.Update(&ignored)
}

func (c *conn) mayHost(destination string) error {
	return c.client.access.guard(c.link, wire.MayHost, destination)
}

// reviewHosted checks again every destination that c's node has announced, against the current
// policy. It applies the difference to the client as if the peer had announced it, and returns the
// same announcement for the home, or nil if nothing has changed. It takes the lock.
func (c *conn) reviewHosted() (change []wire.Op) {
	update, ignored := wire.Op{Kind: wire.Homes, Draining: c.hosted.Draining()}, wire.Op{}
	for _, destination := range c.hosted.All() {
		if err := c.mayHost(destination); err != nil {
			c.client.log.Warn("ignoring a home", "node", c.link.Node, "cause", err)
			update.Remove = append(update.Remove, destination)
		}
	}
	for _, destination := range c.ignored.All() {
		if c.mayHost(destination) == nil {
			update.Add = append(update.Add, destination)
		}
	}
	ignored.Add, ignored.Remove = update.Remove, update.Add
	for _, k := range c.hosted.Keys.All() {
		if k.Destination != hosted.Withheld.Destination && c.mayHost(k.Destination) != nil {
			update.Keyed, ignored.Keyed = append(update.Keyed, wire.Keyed{Destination: k.Destination}), append(ignored.Keyed, k)
		}
	}
	for _, k := range c.ignored.Keys.All() {
		if c.mayHost(k.Destination) == nil {
			update.Keyed, ignored.Keyed = append(update.Keyed, k), append(ignored.Keyed, wire.Keyed{Destination: k.Destination})
		}
	}
	if len(update.Add)+len(update.Remove)+len(update.Keyed) == 0 {
		return nil
	}
	c.ignored.Update(&ignored)
	if c.ignored.Keys.Len() > 0 {
		update.Keyed = append(update.Keyed, hosted.Withheld)
	} else if len(update.Keyed) > 0 {
		update.Keyed = append(update.Keyed, wire.Keyed{Destination: hosted.Withheld.Destination})
	}

	c.client.mu.Lock()
	c.handleHomes(&update)
	for _, a := range c.attachments {
		if !c.hosted.Feeds(a.consumer.attach.Destination) {
			a.end()
			c.ask(wire.Op{Kind: wire.Detach, Consumer: a.id})
		}
	}
	c.client.mu.Unlock()
	return []wire.Op{update}
}

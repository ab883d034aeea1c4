package jms

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A peer's word that it is a home counts only where it may host. The rest of what it says is
// kept in conn.ignored, in case a reload gives it the right. Only the link's handler changes
// that or the offer, so the code here reads both without the node's lock.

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
			// The node must not seem to have nothing, or its partitions would move.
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

// reviewOffer judges again all that c's node has said that it is a home of. Both sides of this
// node hear of the difference as if the peer had announced it.
func (c *conn) reviewOffer() (change []wire.Op) {
	news, ignored := wire.Op{Kind: wire.Homes, Draining: c.hosted.Draining()}, wire.Op{}
	for _, destination := range c.hosted.All() {
		if err := c.mayHost(destination); err != nil {
			c.client.log.Warn("ignoring a home", "node", c.link.Node, "cause", err)
			news.Remove = append(news.Remove, destination)
		}
	}
	for _, destination := range c.ignored.All() {
		if c.mayHost(destination) == nil {
			news.Add = append(news.Add, destination)
		}
	}
	ignored.Add, ignored.Remove = news.Remove, news.Add
	for _, k := range c.hosted.Keys.All() {
		if k.Destination != hosted.Withheld.Destination && c.mayHost(k.Destination) != nil {
			news.Keyed, ignored.Keyed = append(news.Keyed, wire.Keyed{Destination: k.Destination}), append(ignored.Keyed, k)
		}
	}
	for _, k := range c.ignored.Keys.All() {
		if c.mayHost(k.Destination) == nil {
			news.Keyed, ignored.Keyed = append(news.Keyed, k), append(ignored.Keyed, wire.Keyed{Destination: k.Destination})
		}
	}
	if len(news.Add)+len(news.Remove)+len(news.Keyed) == 0 {
		return nil
	}
	c.ignored.Update(&ignored)
	if c.ignored.Keys.Len() > 0 {
		news.Keyed = append(news.Keyed, hosted.Withheld)
	} else if len(news.Keyed) > 0 {
		news.Keyed = append(news.Keyed, wire.Keyed{Destination: hosted.Withheld.Destination})
	}

	c.client.mu.Lock()
	c.handleHomes(&news)
	for _, a := range c.attachments {
		if !c.hosted.Feeds(a.consumer.attach.Destination) {
			a.end()
			c.ask(wire.Op{Kind: wire.Detach, Consumer: a.id})
		}
	}
	c.client.mu.Unlock()
	return []wire.Op{news}
}

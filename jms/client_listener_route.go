package jms

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// An AMQP client gets a confirm even for a message whose queue does not exist. So a destination
// must not be taken for missing merely because its home is not linked, or has yet to announce it.

// ownDestinations is the route's destination for everything that a session sends to its node's own
// home. Those messages share one route, and so keep their order. They also share one send stream,
// with one record in the store.
const ownDestinations = "the client's destination"

// maxUnlinkedHosted bounds the homes whose destinations are remembered while they are not linked.
const maxUnlinkedHosted = 256

// A chosenRoute is the route for a destination, as of one generation of the node's links.
type chosenRoute struct {
	destination string
	generation  uint64
	key         routeKey
}

// ownHosted returns the destinations that the node, or its replica set, is a home of. It returns nil
// if they are not known yet.
func (cl *client) ownHosted() *hosted.Set {
	if cl.replica != nil {
		return cl.replicaSetHosted[cl.replica.leadership.Home]
	}
	return cl.self.hosted
}

// chooseRoute returns the route for a destination, unless the destination has no home.
func (s *listenerSession) chooseRoute(destination string) (_ routeKey, found bool) {
	cl := s.client
	if last := &s.lastRoute; last.destination == destination && last.generation == cl.generation {
		return last.key, true
	}
	key := routeKey{destination: destination, listener: s}
	if own := cl.ownHosted(); own != nil && own.Accepts(destination) && !cl.isKeyed(destination, own) {
		key.destination, key.home = ownDestinations, own.Node()
	} else if !cl.reaches(destination) {
		return key, false
	}
	s.lastRoute = chosenRoute{destination, cl.generation, key}
	return key, true
}

// isKeyed reports whether a message's group or id may tie it to another home than the node's own.
// The answer must stay the same across a failover, or the messages would change routes and lose
// their order.
func (cl *client) isKeyed(destination string, own *hosted.Set) bool {
	for _, c := range cl.conns {
		if _, keyed := c.hosted.Keys.Find(destination); keyed {
			return true
		}
	}
	_, keyed := own.Keys.Find(destination)
	return keyed
}

func (cl *client) reaches(destination string) bool {
	for _, c := range cl.conns {
		if c.hosted.Hosts(destination) {
			return true
		}
	}
	t, temporary := wire.ParseTemporary(destination)
	return temporary && cl.reachable(t.Home) || len(cl.relayFor(destination, nil)) > 0 || cl.replicaSetErrFor(destination) != nil
}

func (s *listenerSession) Reaches(destination string) (found bool) {
	_ = s.locked(func() error { // a session that is over reaches nothing
		_, found = s.chooseRoute(destination)
		return nil
	})
	return found
}

// rememberHosted remembers the destinations of a node whose link has ended, if that node may come
// back.
func (cl *client) rememberHosted(c *conn) {
	if !c.link.Durable || c.isReplicaSet() || c.hosted.Empty() {
		return
	}
	for id := range cl.unlinkedHosted {
		if len(cl.unlinkedHosted) >= maxUnlinkedHosted {
			delete(cl.unlinkedHosted, id)
		}
	}
	cl.unlinkedHosted[c.link.Node] = c.hosted
}

// unreached explains why the session does not reach a destination.
func (s *listenerSession) unreached(destination string) error {
	if _, name := wire.Split(destination); s.remote.AMQP && !strings.HasPrefix(name, wire.Reserved) {
		for id, last := range s.client.unlinkedHosted {
			if last.Hosts(destination) {
				return fmt.Errorf("%w: %s is at node %s", session.ErrHomeAway, destination, id)
			}
		}
	}
	return s.client.noHome(destination)
}

// mayLag reports whether the node's replica set may have a destination that it has not yet
// announced to this node.
func (s *listenerSession) mayLag(destination string) bool {
	_, temporary := wire.ParseTemporary(destination)
	return s.remote.AMQP && s.client.replica != nil && !temporary
}

// catchUp asks the node's own home about a destination. The home answers only after it has
// announced everything that has been declared so far, through any replica.
func (s *listenerSession) catchUp(ctx context.Context, destination string) error {
	ctx, cancel := context.WithTimeout(ctx, session.HomeWait)
	defer cancel()
	_, err := s.call(ctx, wire.Op{Kind: wire.Describe, Destination: destination, Needs: []wire.Feature{wire.ServesSessions}})
	if errors.Is(err, ErrNotFound) || errors.Is(err, wire.Locked) {
		return nil
	}
	return err
}

// isMissing reports whether an AMQP client's destination is certain not to exist. It fails if it
// cannot find out.
func (s *listenerSession) isMissing(ctx context.Context, destination string) (bool, error) {
	if !s.remote.AMQP || s.Reaches(destination) {
		return false, nil
	}
	if s.mayLag(destination) {
		if err := s.catchUp(ctx, destination); err != nil || s.Reaches(destination) {
			return false, err
		}
	}
	err := s.locked(func() error { return s.unreached(destination) })
	if errors.Is(err, ErrNotFound) {
		return true, nil
	}
	return false, err
}

package jms

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms/internal/offer"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// An AMQP client is given a confirm for a message whose queue does not exist. So a
// destination must not pass for missing because its home is away, or has yet to be heard.

// ownDestinations stands for all that a session sends to its own home. They share one
// route, and so keep their order, and one stream with one record in the store.
const ownDestinations = "the client's destination"

// maxAwayHomes bounds the homes whose destinations are remembered while they are not linked.
const maxAwayHomes = 256

// A chosenRoute is the route for a destination, as of one generation of the node's links.
type chosenRoute struct {
	destination string
	generation  uint64
	key         routeKey
}

// ownOffer returns what the node, or its replica set, is a home of. It is nil if that is
// not known yet.
func (n *Node) ownOffer() *offer.Set {
	if n.member != nil {
		return n.setOffers[n.member.leadership.Home]
	}
	return n.self.offer
}

// chooseRoute returns the route for a destination, unless that has no home.
func (s *clientSession) chooseRoute(destination string) (_ routeKey, found bool) {
	n := s.node
	if last := &s.lastRoute; last.destination == destination && last.generation == n.generation {
		return last.key, true
	}
	key := routeKey{destination: destination, client: s}
	if own := n.ownOffer(); own != nil && own.Accepts(destination) && !n.isKeyed(destination, own) {
		key.destination, key.home = ownDestinations, own.Node()
	} else if !n.reaches(destination) {
		return key, false
	}
	s.lastRoute = chosenRoute{destination, n.generation, key}
	return key, true
}

// isKeyed reports whether a message's group or id may tie it to another home than the own.
// The answer must outlast a failover, or the messages would change routes and lose their order.
func (n *Node) isKeyed(destination string, own *offer.Set) bool {
	for _, c := range n.conns {
		if _, keyed := c.offer.Keys.Find(destination); keyed {
			return true
		}
	}
	_, keyed := own.Keys.Find(destination)
	return keyed
}

func (n *Node) reaches(destination string) bool {
	for _, c := range n.conns {
		if c.offer.Takes(destination) {
			return true
		}
	}
	t, temporary := wire.ParseTemporary(destination)
	return temporary && n.reachable(t.Home) || len(n.relayFor(destination, nil)) > 0 || n.absentSetOf(destination) != nil
}

func (s *clientSession) Reaches(destination string) (found bool) {
	_ = s.locked(func() error { // a session that is over reaches nothing
		_, found = s.chooseRoute(destination)
		return nil
	})
	return found
}

// rememberAway notes what the node of a link that has ended is a home of, if it may come back.
func (n *Node) rememberAway(c *conn) {
	if !c.link.Durable || c.isSet() || c.offer.Empty() {
		return
	}
	for id := range n.awayOffers {
		if len(n.awayOffers) >= maxAwayHomes {
			delete(n.awayOffers, id)
		}
	}
	n.awayOffers[c.link.Node] = c.offer
}

// unreached explains why the session does not reach a destination.
func (s *clientSession) unreached(destination string) error {
	if _, name := wire.Split(destination); s.client.AMQP && !strings.HasPrefix(name, wire.Reserved) {
		for id, last := range s.node.awayOffers {
			if last.Takes(destination) {
				return fmt.Errorf("%w: %s is at node %s", session.ErrHomeAway, destination, id)
			}
		}
	}
	return s.node.noHome(destination)
}

// mayLag reports whether the own home may have a destination that the node has not heard of.
func (s *clientSession) mayLag(destination string) bool {
	_, temporary := wire.ParseTemporary(destination)
	return s.client.AMQP && s.node.member != nil && !temporary
}

// catchUp asks the own home about a destination. Its answer comes after its word of all
// that has been declared so far, through whichever member.
func (s *clientSession) catchUp(ctx context.Context, destination string) error {
	ctx, cancel := context.WithTimeout(ctx, session.HomeWait)
	defer cancel()
	_, err := s.call(ctx, wire.Op{Kind: wire.Describe, Destination: destination, Needs: []wire.Feature{wire.ServesSessions}})
	if errors.Is(err, ErrNotFound) || errors.Is(err, wire.Locked) {
		return nil
	}
	return err
}

// isMissing reports whether an AMQP client's destination is certain not to exist. It fails
// if that cannot be told.
func (s *clientSession) isMissing(ctx context.Context, destination string) (bool, error) {
	if !s.client.AMQP || s.Reaches(destination) {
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

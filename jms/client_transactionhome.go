package jms

import (
	"context"
	"fmt"
	"slices"
)

// findHome returns the node that can commit all of t, or nil if t must be split.
func (t *transaction) findHome(ctx context.Context, cl *client, destinations []string, maySplit bool) (*conn, error) {
	// A reply goes through the transaction's home if there is no other way.
	var relays []*conn
	destinations = slices.DeleteFunc(destinations, func(d string) bool {
		found := cl.relayFor(d, nil)
		relays = append(relays, found...)
		return len(found) > 0 && !maySplit
	})
	for _, d := range destinations {
		if maySplit { // the outbox would do the waiting
			cl.route(routeKey{destination: d}).use()
		} else if _, err := cl.awaitHomes(ctx, d, func() []*conn { return append(cl.targets(d), t.sources(d)...) }); err != nil {
			return nil, err
		}
	}
	homes, err := t.tiedHomes(ctx, cl, maySplit)
	if err != nil || slices.Contains(homes, nil) {
		return nil, err
	}
	for a := range t.held {
		if a.ended {
			return nil, errDetached
		}
		if !slices.Contains(homes, a.conn) {
			homes = append(homes, a.conn)
		}
	}
	switch {
	case len(homes) == 1 && homes[0].takes(destinations):
		return homes[0], nil
	case len(homes) == 0 && len(destinations) == 0:
		return relays[0], nil
	case len(homes) == 0:
		homes = cl.targets(destinations...)
		if len(homes) > 0 {
			return cl.nextHome(homes), nil
		}
	}
	if maySplit {
		return nil, nil
	}
	return nil, fmt.Errorf("%w: keep its destinations and groups at one node, or set AllowSplit", ErrSpansHomes)
}

// sources returns the homes of a destination that t has received messages from. Such a home takes
// t's commit even while it is draining, since no other home can.
func (t *transaction) sources(destination string) (homes []*conn) {
	for a := range t.held {
		if a.conn.hosted.Hosts(destination) {
			homes = append(homes, a.conn)
		}
	}
	return homes
}

// tiedHomes returns the homes that the message groups and ids of t's sends are tied to. If such a
// home is not linked, tiedHomes waits for it or, if t may be split, returns nil in its place.
func (t *transaction) tiedHomes(ctx context.Context, cl *client, maySplit bool) (homes []*conn, err error) {
	for _, out := range t.sends {
		r := cl.route(routeKey{destination: out.destination})
		if r.refresh() {
			r.flush()
		}
		id := r.plan.HomeOf(out.key)
		if id == "" {
			continue
		}
		home := cl.homeOf(out.destination, id)
		if home == nil && slices.Contains(t.sources(out.destination), cl.conns[id]) {
			home = cl.conns[id]
		}
		if home == nil && !maySplit {
			if home, err = cl.awaitHomeOf(ctx, out.destination, out.key); err != nil {
				return nil, err
			}
		}
		if !slices.Contains(homes, home) {
			homes = append(homes, home)
		}
	}
	return homes, nil
}

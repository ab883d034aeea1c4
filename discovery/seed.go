package discovery

import (
	"errors"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"
)

const (
	// retryPaces pass between attempts to reach those who are not in the group.
	retryPaces = 2
	// memoryPaces is how long a member that fell silent is looked for.
	memoryPaces = 3600
)

// keepSeed introduces this member to a seed whenever that is not in the group.
func (g *Group) keepSeed(seed string) {
	var complaint string
	for open := true; open; open = g.pause(retryPaces * g.cfg.Pace) {
		addrs, err := resolve(g.ctx, seed)
		for _, addr := range addrs {
			if !slices.Contains(g.addresses(), addr) {
				err = errors.Join(err, g.introduce(addr))
			}
		}
		if err == nil || g.ctx.Err() != nil {
			if complaint != "" {
				g.unreachableSeeds.Add(-1)
			}
			complaint = ""
			continue
		}
		if complaint == "" {
			g.unreachableSeeds.Add(1)
		}
		// memberlist's errors have no types, and may name a new port each time.
		news := "cannot reach a seed, and will keep trying"
		if strings.Contains(err.Error(), "crypt") {
			news = "cannot join a seed: its gossip keys differ from this member's, or that is not a gossip port"
		}
		if news != complaint {
			g.cfg.Logger.Warn(news, "seed", seed, "cause", err)
		}
		complaint = news
	}
}

// rejoin looks for the members that fell silent, so that a partition heals
// although the seeds have gone. While this member's name is held by another,
// which may be its own last life, it keeps offering itself to the rest.
func (g *Group) rejoin() {
	for g.pause(retryPaces * g.cfg.Pace) {
		g.mu.Lock()
		maps.DeleteFunc(g.lost, func(_ netip.AddrPort, since time.Time) bool {
			return time.Since(since) > memoryPaces*g.cfg.Pace
		})
		g.failed.forgetOld(time.Now())
		lost := slices.Collect(maps.Keys(g.lost))
		waiting := g.contested || g.namesake && !g.admitted
		g.contested = false
		g.mu.Unlock()

		present := g.addresses()
		g.tryOne(slices.DeleteFunc(lost, func(a netip.AddrPort) bool { return slices.Contains(present, a) }))
		if waiting {
			g.tryOne(slices.DeleteFunc(present, func(a netip.AddrPort) bool { return a == g.addr }))
		}
	}
}

// tryOne does not wait, since a silent member takes several rounds to time out.
func (g *Group) tryOne(addrs []netip.AddrPort) {
	if len(addrs) > 0 {
		g.running.Go(func() { _ = g.introduce(addrs[rand.N(len(addrs))]) }) // memberlist logs a failure
	}
}

// introduce swaps lists of members with whoever is at addr.
func (g *Group) introduce(addr netip.AddrPort) error {
	_, err := g.list.Join([]string{addr.String()})
	if cause := errors.Unwrap(err); cause != nil {
		return cause // without the lines of a list around it
	}
	return err
}

// addresses returns those of the members that are alive.
func (g *Group) addresses() (all []netip.AddrPort) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.peers {
		all = append(all, p.addr)
	}
	return all
}

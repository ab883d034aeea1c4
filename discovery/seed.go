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
	// retryPaces is the time, in multiples of Config.Pace, between attempts to reach a seed or a
	// lost member.
	retryPaces = 2
	// memoryPaces is how long, in the same unit, rejoin looks for a member that fell silent.
	memoryPaces = 3600
)

// keepJoiningSeed joins the group through a seed whenever that seed is not among the members.
func (g *Group) keepJoiningSeed(seed string) {
	var lastWarning string
	for open := true; open; open = g.pause(retryPaces * g.cfg.Pace) {
		addrs, err := resolve(g.ctx, seed)
		for _, addr := range addrs {
			if !slices.Contains(g.addresses(), addr) {
				err = errors.Join(err, g.joinAt(addr))
			}
		}
		if err == nil || g.ctx.Err() != nil {
			if lastWarning != "" {
				g.unreachableSeeds.Add(-1)
			}
			lastWarning = ""
			continue
		}
		if lastWarning == "" {
			g.unreachableSeeds.Add(1)
		}
		// memberlist's errors have no types, and may name a new port each time.
		warning := "cannot reach a seed, and will keep trying"
		if strings.Contains(err.Error(), "crypt") {
			warning = "cannot join a seed: its gossip keys differ from this member's, or that is not a gossip port"
		}
		if warning != lastWarning {
			g.cfg.Logger.Warn(warning, "seed", seed, "cause", err)
		}
		lastWarning = warning
	}
}

// rejoin looks for the members that fell silent, so that a network partition heals even if the
// seeds have gone. It also keeps offering this member to the others while another member holds its
// name. That other member may be this one as it was before a restart.
func (g *Group) rejoin() {
	for g.pause(retryPaces * g.cfg.Pace) {
		g.mu.Lock()
		maps.DeleteFunc(g.lost, func(_ netip.AddrPort, since time.Time) bool {
			return time.Since(since) > memoryPaces*g.cfg.Pace
		})
		g.failed.forgetOld(time.Now())
		lost := slices.Collect(maps.Keys(g.lost))
		waiting := g.conflictSinceRejoin || g.everConflicted && !g.nameAccepted
		g.conflictSinceRejoin = false
		g.mu.Unlock()

		present := g.addresses()
		g.joinOneOf(slices.DeleteFunc(lost, func(a netip.AddrPort) bool { return slices.Contains(present, a) }))
		if waiting {
			g.joinOneOf(slices.DeleteFunc(present, func(a netip.AddrPort) bool { return a == g.addr }))
		}
	}
}

// joinOneOf calls joinAt for one of addrs at random. It does not wait, since a silent member takes
// several rounds of rejoin to time out.
func (g *Group) joinOneOf(addrs []netip.AddrPort) {
	if len(addrs) > 0 {
		g.running.Go(func() { _ = g.joinAt(addrs[rand.N(len(addrs))]) }) // memberlist logs a failure
	}
}

// joinAt exchanges lists of members with the member at addr.
func (g *Group) joinAt(addr netip.AddrPort) error {
	_, err := g.list.Join([]string{addr.String()})
	if cause := errors.Unwrap(err); cause != nil {
		return cause // leave out memberlist's multi-line wrapping
	}
	return err
}

// addresses returns the addresses of the members that are alive.
func (g *Group) addresses() (all []netip.AddrPort) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.peers {
		all = append(all, p.addr)
	}
	return all
}

package discovery

import (
	"cmp"
	"slices"
	"time"

	"github.com/skeinmq/skein/internal/linking"
)

// listMembers returns the members that answer and those that have failed, in order of name. A
// member whose record has yet to come has only its name and address.
func (g *Group) listMembers() (all []linking.Member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	add := func(p *peer, failedSince time.Time) {
		r := cmp.Or(p.record, new(record))
		m := linking.Member{
			Name: p.name, Address: p.addr.String(), FailedSince: failedSince, Self: p == g.self,
			Status: r.Status, Node: r.Node, Set: r.Set, Endpoints: r.Endpoints,
		}
		for _, home := range r.Homes {
			m.Homes = append(m.Homes, string(home))
		}
		all = append(all, m)
	}
	for _, p := range g.peers {
		add(p, time.Time{})
	}
	for _, f := range g.failed {
		add(&f.peer, f.since)
	}
	slices.SortFunc(all, func(a, b linking.Member) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

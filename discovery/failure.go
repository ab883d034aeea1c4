package discovery

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// failureMemory is how long a member that has failed is reported. It is not in paces, since
// it is for people: one who was away for the night still sees the failure.
const failureMemory = 24 * time.Hour

// A failure is a member that went without a goodbye. Its record is never nil.
type failure struct {
	peer
	since time.Time
}

// failures are by name, and are guarded by the group's lock.
type failures map[string]failure

// add makes room by forgetting the oldest failure.
func (all failures) add(p peer, now time.Time) {
	if len(all) >= maxMembers {
		oldest := slices.MinFunc(slices.Collect(maps.Values(all)), func(a, b failure) int { return a.since.Compare(b.since) })
		delete(all, oldest.name)
	}
	p.record = cmp.Or(p.record, new(record))
	all[p.name] = failure{p, now}
}

// forgetReplacedBy forgets the failures whose place p has taken. A member that comes back
// may have a new name, since the default is random unless its node has a directory.
func (all failures) forgetReplacedBy(p *peer) {
	r := cmp.Or(p.record, new(record))
	maps.DeleteFunc(all, func(_ string, f failure) bool {
		return f.name == p.name || f.addr == p.addr || r.Node != "" && f.record.Node == r.Node ||
			slices.ContainsFunc(r.Endpoints, func(e string) bool { return slices.Contains(f.record.Endpoints, e) })
	})
}

func (all failures) forgetOld(now time.Time) {
	maps.DeleteFunc(all, func(_ string, f failure) bool { return now.Sub(f.since) > failureMemory })
}

// noteDeparture is called with mu held, once p is no longer among the peers.
func (g *Group) noteDeparture(p *peer) {
	if p.leaving {
		g.counts.leaves++
		return
	}
	g.counts.failures++
	g.failed.add(*p, time.Now())
	// Its next life may have joined, under another name, before this one was missed.
	for _, other := range g.peers {
		g.failed.forgetReplacedBy(other)
	}
}

// noteLateGoodbye takes a goodbye that gossip of the departure has overtaken. It is called
// with mu held.
func (g *Group) noteLateGoodbye(m *message) {
	if f, known := g.failed[m.From]; known && f.stamp.Life == m.Stamp.Life {
		delete(g.failed, f.name)
		delete(g.lost, f.addr)
		g.raise()
	}
}

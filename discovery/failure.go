package discovery

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// failureMemory is how long a failed member is reported. It is not a multiple of Config.Pace,
// because it is for people: an operator who was away for the night should still see the failure.
const failureMemory = 24 * time.Hour

// A failure is a member that disappeared without saying goodbye. Its record is never nil.
type failure struct {
	peer
	since time.Time
}

// failures holds the failed members by name. The group's lock guards it.
type failures map[string]failure

// add records a failure. At the limit, it first forgets the oldest.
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

// noteDeparture counts p as having left or failed. It is called with mu held, once p is no longer
// among the peers.
func (g *Group) noteDeparture(p *peer) {
	if p.leaving {
		g.counts.leaves++
		return
	}
	g.counts.failures++
	g.failed.add(*p, time.Now())
	// The member may have restarted and joined under another name before its failure was noticed.
	for _, other := range g.peers {
		g.failed.forgetReplacedBy(other)
	}
}

// noteLateGoodbye handles a goodbye that arrives after gossip has reported the departure, so that
// the member no longer counts as failed. It is called with mu held.
func (g *Group) noteLateGoodbye(m *message) {
	if f, known := g.failed[m.From]; known && f.stamp.Life == m.Stamp.Life {
		delete(g.failed, f.name)
		delete(g.lost, f.addr)
		g.notifyChanged()
	}
}

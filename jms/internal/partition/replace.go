package partition

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// LostDiskless notes that the link to a home with no directory has ended. If that home
// restarts, it comes back with a new id and no messages.
func (p *Planner) LostDiskless(node string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.lost) >= maxLost {
		clear(p.lost)
	}
	p.lost[node] = 0
	for destination, h := range p.known {
		if homes := h.best().Homes; len(homes) > 0 && count(homes, node) == len(homes) {
			p.forget(destination) // so that the home's next run need not wait for the old one
		}
	}
}

// replaceGone proposes other homes for the partitions whose homes are gone. It returns the time
// at which one more home may count as gone, or zero.
func (p *Planner) replaceGone(h *history, homes []string, linked []*hosted.Set, now wire.Millis) (retryAt wire.Millis) {
	old := h.best()
	next := wire.Partitions{Homes: slices.Clone(old.Homes), Version: old.Version + 1, Since: old.Since}
	for i, home := range old.Homes {
		switch at := p.goneAt(home, linked, now); {
		case at == 0:
		case at <= now:
			next.Homes[i] = slices.MinFunc(homes, func(a, b string) int { return count(next.Homes, a) - count(next.Homes, b) })
			h.proposed = next
		default:
			retryAt = wire.Earliest(retryAt, at)
		}
	}
	return retryAt
}

// goneAt returns the time from which a home counts as having no message groups or ids, or zero
// for never. These homes keep their partitions:
//
//   - a home that has a directory, however long it is down;
//   - a home that this node has never been linked to, which may be serving other senders;
//   - a linked home that has any keyed destination, since that destination may share the list.
func (p *Planner) goneAt(home string, linked []*hosted.Set, now wire.Millis) wire.Millis {
	if s := hostedBy(home, linked); s != nil {
		if s.Keys.Len() > 0 || !s.Known() {
			return 0
		}
		return now
	}
	since, lost := p.lost[home]
	if !lost {
		return 0
	}
	if since == 0 { // the link may have ended because it was idle, so the wait begins only now
		since, p.lost[home] = now, now
	}
	return since + disklessWait
}

func count(homes []string, home string) (n int) {
	for _, other := range homes {
		if other == home {
			n++
		}
	}
	return n
}

// noLongerKeyedAt reports whether homes is not empty, and each of them is linked and does not
// have destination as a keyed destination.
func noLongerKeyedAt(homes []string, destination string, linked []*hosted.Set) bool {
	return len(homes) > 0 && !slices.ContainsFunc(homes, func(home string) bool {
		s := hostedBy(home, linked)
		if s == nil || !s.Known() {
			return true
		}
		_, keyed := s.Keys.Get(destination)
		return keyed
	})
}

func hostedBy(node string, linked []*hosted.Set) *hosted.Set {
	if i := slices.IndexFunc(linked, func(s *hosted.Set) bool { return s.Node() == node }); i >= 0 {
		return linked[i]
	}
	return nil
}

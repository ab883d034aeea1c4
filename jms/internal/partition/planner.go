package partition

import (
	"cmp"
	"slices"
	"sync"

	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// A destination is first divided only after its homes have had time to be linked. The wait
	// is at most dialWait while dials are under way, and discoveryWait if the node uses
	// discovery. If a home already has a list, the wait is at most recheckWait, in case another
	// home has a better list. While dials are under way, the Planner is asked again every
	// dialCheck.
	dialWait      wire.Millis = 5000
	recheckWait   wire.Millis = 1000
	discoveryWait wire.Millis = 2000
	dialCheck     wire.Millis = 10
	// disklessWait is how long a partition waits for the return of a home that has no
	// directory.
	disklessWait wire.Millis = 10_000
	// maxLost limits how many lost homes with no directory are remembered.
	maxLost = 4096
)

// Linking says whether a node may be about to get more links.
type Linking struct{ Dialling, Discovering bool }

// A Planner keeps what one node knows about partitions. It is safe for use by many goroutines.
type Planner struct {
	linking func() Linking

	mu sync.Mutex
	// known is kept when links end. Otherwise, while the old homes are down, a new home would
	// be mistaken for the destination's first home.
	known map[string]*history // by destination
	last  hosted.Keys         // the last plan for each destination
	// lost has the homes with no directory whose links have ended. The value is when a
	// partition began to wait for the home, or zero if none has.
	lost map[string]wire.Millis
}

// A history is what a Planner remembers about one destination.
type history struct {
	wanted  wire.Millis // when the destination was first planned
	decided bool        // the wait for links is over
	// announced is the best list that any home has announced. proposed is the last list that
	// this node has made.
	announced, proposed wire.Partitions
}

// NewPlanner returns a Planner that knows no partitions.
func NewPlanner(linking func() Linking) *Planner {
	return &Planner{linking: linking, known: map[string]*history{}, lost: map[string]wire.Millis{}}
}

// A Plan says where the messages for one destination go. It is valid until RetryAt, if that is
// set, or until the links or the destinations that they host change.
type Plan struct {
	// Keyed is nil if any home may have any message.
	Keyed *wire.Keyed
	// Lacking has the homes that did not have the partitions. PlanFor has sent the partitions to them.
	Lacking []string
	RetryAt wire.Millis
}

// Undecided is what HomeOf returns while a keyed destination has no partitions yet. No node has
// this id.
const Undecided = "?"

// HomeOf returns the one node that may have a message, or "" if any home may.
func (p *Plan) HomeOf(key wire.Key) string {
	if p.Keyed == nil || !p.Keyed.Ties(key) {
		return ""
	}
	return cmp.Or(p.Keyed.HomeOf(key), Undecided)
}

// PlanFor returns p's plan for a destination, and sends the partitions to the homes that lack
// them. The caller must send its messages on the same links, so that they arrive after the
// partitions.
//
// links has the caller's link to each node, by the node's id. hosts returns what the node at the
// end of a link hosts, and send sends an operation to that node.
func PlanFor[L any](p *Planner, destination string, links map[string]L, hosts func(L) *hosted.Set, send func(L, wire.Op), now wire.Millis) Plan {
	linked := make([]*hosted.Set, 0, len(links))
	for _, l := range links {
		linked = append(linked, hosts(l))
	}
	plan := p.plan(destination, linked, now)
	for _, node := range plan.Lacking {
		send(links[node], plan.Keyed.Partitions.Proposal(destination))
	}
	return plan
}

// plan returns the plan for a destination, given what each linked node hosts.
func (p *Planner) plan(destination string, linked []*hosted.Set, now wire.Millis) (plan Plan) {
	keyed, homes := keyedHomes(destination, linked)
	if len(homes) == 0 {
		return p.planFromMemory(destination, linked, now)
	}
	linking := p.linking()
	linking.Dialling = linking.Dialling || slices.ContainsFunc(linked, func(s *hosted.Set) bool { return !s.Known() })

	p.mu.Lock()
	defer p.mu.Unlock()
	if h := p.known[keyed.Destination]; h != nil && len(keyed.Partitions.Homes) == 0 && noLongerKeyedAt(h.best().Homes, keyed.Destination, linked) {
		p.forget(keyed.Destination) // the destination has been moved to other homes
	}
	h := p.historyOf(keyed.Destination, now)
	if keyed.Partitions.Outranks(&h.announced) {
		h.announced = keyed.Partitions
	}
	keyed.Partitions, plan.Keyed = wire.Partitions{}, &keyed
	plan.RetryAt = h.waitForLinks(linking, now)
	if plan.RetryAt != 0 {
		return plan
	}
	h.decided = true
	if takers := candidates(homes); len(h.best().Homes) == 0 {
		h.proposed = wire.Partitions{Homes: takers[:min(len(takers), wire.MaxPartitions)], Since: now}
	} else {
		plan.RetryAt = p.replaceGone(h, takers, linked, now)
	}
	keyed.Partitions = h.best()
	p.last.Set(keyed)
	for _, s := range homes {
		if theirs, _ := s.Keys.Get(keyed.Destination); keyed.Partitions.Outranks(&theirs.Partitions) {
			plan.Lacking = append(plan.Lacking, s.Node())
		}
	}
	return plan
}

// planFromMemory is plan for a destination that is keyed at no linked home. If the destination
// was keyed before, and its homes are down, then its messages wait for those homes. They do not
// go to a home at which the destination is not keyed.
func (p *Planner) planFromMemory(destination string, linked []*hosted.Set, now wire.Millis) (plan Plan) {
	p.mu.Lock()
	defer p.mu.Unlock()
	last, found := p.last.Find(destination)
	if !found {
		return plan
	}
	for _, home := range last.Partitions.Homes {
		at := p.goneAt(home, linked, now)
		if s := hostedBy(home, linked); s != nil && s.Known() || at != 0 && at <= now {
			p.forget(last.Destination)
			return Plan{}
		}
		plan.RetryAt = wire.Earliest(plan.RetryAt, at)
	}
	plan.Keyed = &last
	return plan
}

func (p *Planner) forget(destination string) {
	delete(p.known, destination)
	p.last.Set(wire.Keyed{Destination: destination})
}

// Resume restores the partitions that this node proposed before it restarted.
func (p *Planner) Resume(k *wire.Keyed, now wire.Millis) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if h := p.historyOf(k.Destination, now); k.Partitions.Outranks(&h.proposed) {
		h.proposed = k.Partitions
	}
}

// keyedHomes returns the homes at which a destination is keyed, in order of id. sum combines
// what those homes have announced about the destination.
func keyedHomes(destination string, linked []*hosted.Set) (sum wire.Keyed, homes []*hosted.Set) {
	for _, s := range linked {
		k, found := s.Keys.Find(destination)
		switch {
		case !found || !s.Hosts(destination):
		case len(homes) == 0 || k.Destination < sum.Destination: // a topic may match several names
			sum, homes = k, []*hosted.Set{s}
		case k.Destination == sum.Destination:
			homes = append(homes, s)
			sum.Groups, sum.IDs = sum.Groups || k.Groups, sum.IDs || k.IDs
			if k.Partitions.Outranks(&sum.Partitions) {
				sum.Partitions = k.Partitions
			}
		}
	}
	slices.SortFunc(homes, func(a, b *hosted.Set) int { return cmp.Compare(a.Node(), b.Node()) })
	return sum, homes
}

// candidates returns the homes that may be given partitions. Draining homes are left out,
// unless all the homes are draining.
func candidates(homes []*hosted.Set) (ids []string) {
	allDrain := !slices.ContainsFunc(homes, func(s *hosted.Set) bool { return !s.Draining() })
	for _, s := range homes {
		if allDrain || !s.Draining() {
			ids = append(ids, s.Node())
		}
	}
	return ids
}

func (p *Planner) historyOf(destination string, now wire.Millis) *history {
	if p.known[destination] == nil {
		if len(p.known) >= hosted.Max {
			p.known, p.last = map[string]*history{}, hosted.Keys{} // the homes still have the lists
		}
		p.known[destination] = &history{wanted: now}
	}
	return p.known[destination]
}

// best returns the list to use. A first list that this node has proposed, and no home has
// taken, gives way to any announced list, since its homes may have refused this node.
func (h *history) best() wire.Partitions {
	if len(h.announced.Homes) == 0 || h.proposed.Version > h.announced.Version {
		return h.proposed
	}
	return h.announced
}

// waitForLinks returns the time at which to plan again, or zero if the wait for links is over.
func (h *history) waitForLinks(linking Linking, now wire.Millis) wire.Millis {
	switch waited, divided := now-h.wanted, len(h.best().Homes) > 0; {
	case h.decided:
	case linking.Discovering && !divided && waited < discoveryWait:
		return h.wanted + discoveryWait
	case linking.Dialling && (waited < recheckWait || !divided && waited < dialWait):
		return now + dialCheck
	}
	return 0
}

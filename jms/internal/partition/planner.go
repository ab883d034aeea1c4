package partition

import (
	"cmp"
	"slices"
	"sync"

	"github.com/skeinmq/skein/jms/internal/offer"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// A destination is first divided once its homes have had time to be linked. That is
	// at most dialWait while dials are under way, and discoveryWait with discovery. A list
	// that one home has is first used after at most recheckWait: another may have a better.
	dialWait      wire.Millis = 5000
	recheckWait   wire.Millis = 1000
	discoveryWait wire.Millis = 2000
	dialCheck     wire.Millis = 10
	// forgetfulWait is how long a partition waits for a home that has no directory.
	forgetfulWait wire.Millis = 10_000
	// maxLost bounds how many such homes are remembered.
	maxLost = 4096
)

// Linking says whether a node may be about to get more links.
type Linking struct{ Dialling, Discovering bool }

// A Planner is one node's memory of partitions. It is safe for use by many goroutines.
type Planner struct {
	linking func() Linking

	mu sync.Mutex
	// known outlasts the links, so that a new home does not pass for the first while
	// the others are down.
	known map[string]*memory // by destination
	last  offer.Keys         // the last plan for each
	// lost has the homes with no directory whose links have ended, and since when a
	// partition has waited for each, or zero.
	lost map[string]wire.Millis
}

type memory struct {
	wanted  wire.Millis // when it was first planned
	decided bool        // the wait for links is over
	// announced is the best list that a home has had, and proposed the last that this
	// node has made.
	announced, proposed wire.Partitions
}

// NewPlanner returns a Planner that knows no partitions.
func NewPlanner(linking func() Linking) *Planner {
	return &Planner{linking: linking, known: map[string]*memory{}, lost: map[string]wire.Millis{}}
}

// A Plan says where the messages for one destination go. It holds until RetryAt, if
// that is set, or until the links or their offers change.
type Plan struct {
	// Keyed is nil if any home may have any message.
	Keyed *wire.Keyed
	// Tell has the nodes that must be sent the partitions before any message.
	Tell    []string
	RetryAt wire.Millis
}

// Undecided stands for the home of a message while there are no partitions. It is no
// node's id.
const Undecided = "?"

// HomeOf returns the one node that may have a message, or "" if any home may.
func (p *Plan) HomeOf(key wire.Key) string {
	if p.Keyed == nil || !p.Keyed.Ties(key) {
		return ""
	}
	return cmp.Or(p.Keyed.HomeOf(key), Undecided)
}

// Plan returns the plan for a destination, given the offers of all the linked nodes.
func (p *Planner) Plan(destination string, linked []*offer.Set, now wire.Millis) (plan Plan) {
	keyed, homes := survey(destination, linked)
	if len(homes) == 0 {
		return p.planFromMemory(destination, linked, now)
	}
	linking := p.linking()
	linking.Dialling = linking.Dialling || slices.ContainsFunc(linked, func(o *offer.Set) bool { return !o.Known() })

	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.known[keyed.Destination]; m != nil && len(keyed.Partitions.Homes) == 0 && deserted(m.best().Homes, keyed.Destination, linked) {
		p.forget(keyed.Destination) // it has been moved to other homes
	}
	m := p.recall(keyed.Destination, now)
	if keyed.Partitions.Outranks(&m.announced) {
		m.announced = keyed.Partitions
	}
	keyed.Partitions, plan.Keyed = wire.Partitions{}, &keyed
	plan.RetryAt = m.waitForLinks(linking, now)
	if plan.RetryAt != 0 {
		return plan
	}
	m.decided = true
	if takers := candidates(homes); len(m.best().Homes) == 0 {
		m.proposed = wire.Partitions{Homes: takers[:min(len(takers), wire.MaxPartitions)], Since: now}
	} else {
		plan.RetryAt = p.replaceGone(m, takers, linked, now)
	}
	keyed.Partitions = m.best()
	p.last.Set(keyed)
	for _, o := range homes {
		if theirs, _ := o.Keys.Get(keyed.Destination); keyed.Partitions.Outranks(&theirs.Partitions) {
			plan.Tell = append(plan.Tell, o.Node())
		}
	}
	return plan
}

// planFromMemory is Plan for a destination that is keyed at no linked home. If it was, and
// its homes are down, their messages wait for them, and do not go to a plain home.
func (p *Planner) planFromMemory(destination string, linked []*offer.Set, now wire.Millis) (plan Plan) {
	p.mu.Lock()
	defer p.mu.Unlock()
	last, found := p.last.Find(destination)
	if !found {
		return plan
	}
	for _, home := range last.Partitions.Homes {
		at := p.goneAt(home, linked, now)
		if o := offerOf(home, linked); o != nil && o.Known() || at != 0 && at <= now {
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

// Resume takes up again partitions that this node proposed before it restarted.
func (p *Planner) Resume(k *wire.Keyed, now wire.Millis) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.recall(k.Destination, now); k.Partitions.Outranks(&m.proposed) {
		m.proposed = k.Partitions
	}
}

// survey returns the homes at which a destination is keyed, in order of id, and the sum
// of what they say of it.
func survey(destination string, linked []*offer.Set) (sum wire.Keyed, homes []*offer.Set) {
	for _, o := range linked {
		k, found := o.Keys.Find(destination)
		switch {
		case !found || !o.Takes(destination):
		case len(homes) == 0 || k.Destination < sum.Destination: // a topic may match several names
			sum, homes = k, []*offer.Set{o}
		case k.Destination == sum.Destination:
			homes = append(homes, o)
			sum.Groups, sum.IDs = sum.Groups || k.Groups, sum.IDs || k.IDs
			if k.Partitions.Outranks(&sum.Partitions) {
				sum.Partitions = k.Partitions
			}
		}
	}
	slices.SortFunc(homes, func(a, b *offer.Set) int { return cmp.Compare(a.Node(), b.Node()) })
	return sum, homes
}

// candidates returns the homes that may be given partitions: those that are not draining,
// unless all are.
func candidates(homes []*offer.Set) (ids []string) {
	allDrain := !slices.ContainsFunc(homes, func(o *offer.Set) bool { return !o.Draining() })
	for _, o := range homes {
		if allDrain || !o.Draining() {
			ids = append(ids, o.Node())
		}
	}
	return ids
}

func (p *Planner) recall(destination string, now wire.Millis) *memory {
	if p.known[destination] == nil {
		if len(p.known) >= offer.Max {
			p.known, p.last = map[string]*memory{}, offer.Keys{} // the homes still have them
		}
		p.known[destination] = &memory{wanted: now}
	}
	return p.known[destination]
}

// best returns the list to use. A first list that no home has taken gives way to any
// other, since its homes may have refused this node.
func (m *memory) best() wire.Partitions {
	if len(m.announced.Homes) == 0 || m.proposed.Version > m.announced.Version {
		return m.proposed
	}
	return m.announced
}

// waitForLinks returns when to ask again, or zero if it is time to decide.
func (m *memory) waitForLinks(linking Linking, now wire.Millis) wire.Millis {
	switch waited, divided := now-m.wanted, len(m.best().Homes) > 0; {
	case m.decided:
	case linking.Discovering && !divided && waited < discoveryWait:
		return m.wanted + discoveryWait
	case linking.Dialling && (waited < recheckWait || !divided && waited < dialWait):
		return now + dialCheck
	}
	return 0
}

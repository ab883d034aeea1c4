package discovery

import (
	"slices"
	"strings"

	"github.com/skeinmq/skein/internal/linking"
	"github.com/skeinmq/skein/jms"
)

// A need says which other nodes a node needs links to.
type need struct {
	nodes []string
	uses  map[jms.Destination]bool
	// topics has the topics among uses, and patterns has the topics with wildcards. A lookup in
	// uses is enough unless the use or the other node's destination has a wildcard.
	topics, patterns []jms.Destination
	// temporaries has the names of temporary destinations, each of which contains its node's id.
	temporaries []string
}

func newNeed(interest linking.Interest, queues []jms.QueueStats) need {
	consumed := map[jms.Destination]bool{}
	for _, d := range destinations(interest.Consumes) { // a replica set's follower shows no queues
		consumed[d] = true
	}
	for _, q := range queues {
		if q.Consumers > 0 {
			consumed[jms.Queue(q.Name)], consumed[q.For] = true, true
		}
	}
	ownPatterns := slices.DeleteFunc(destinations(interest.Homes), func(d jms.Destination) bool { return !isPattern(d) })

	keyed := destinations(interest.Keyed)

	n := need{nodes: interest.Nodes, uses: map[jms.Destination]bool{}}
	for _, use := range destinations(interest.Uses) {
		_, home := slices.BinarySearch(interest.Homes, string(use))
		home = home || slices.ContainsFunc(ownPatterns, func(p jms.Destination) bool { return p.Covers(use) })
		switch {
		case strings.HasPrefix(use.Name(), "~"):
			n.temporaries = append(n.temporaries, use.Name())
			continue
		case home && !consumed[use] && !slices.ContainsFunc(keyed, use.Overlaps):
			continue // a home sends to itself, and only a consumer needs the others
		case isPattern(use):
			n.patterns = append(n.patterns, use)
		}
		n.uses[use] = true
		if use.IsTopic() {
			n.topics = append(n.topics, use)
		}
	}
	return n
}

func destinations(names []string) (all []jms.Destination) {
	for _, name := range names {
		all = append(all, jms.Destination(name))
	}
	return all
}

func isPattern(d jms.Destination) bool { return strings.ContainsAny(string(d), "*#") && d.IsTopic() }

// names reports whether the node or replica set with this id is needed by its id, whatever it is a
// home of.
func (n need) names(id string) bool {
	return slices.Contains(n.nodes, id) || slices.ContainsFunc(n.temporaries, func(name string) bool { return strings.Contains(name, id) })
}

// metBy reports whether the node with this record is needed.
func (n need) metBy(r *record) bool {
	return n.names(r.Node) || r.Set != "" && n.names(r.Set) ||
		slices.ContainsFunc(r.Homes, func(home jms.Destination) bool {
			if isPattern(home) {
				return slices.ContainsFunc(n.topics, home.Overlaps)
			}
			return n.uses[home] || slices.ContainsFunc(n.patterns, home.Overlaps)
		})
}

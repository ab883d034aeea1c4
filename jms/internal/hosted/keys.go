package hosted

import (
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/topic"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxPartitions limits the partitions of all of one node's destinations together.
const maxPartitions = 4 * Max

// Keys holds the keyed destinations of one node: those that need each message group, or each
// id, to stay at one home. The zero value is empty.
type Keys struct {
	byDestination map[string]wire.Keyed
	topics        topic.Index[string]
	partitions    int // in all the lists
}

// Withheld is a placeholder for the keyed destinations that a node has announced, but has no
// right to host. No message can be sent to it.
var Withheld = wire.Keyed{Destination: "withheld", Groups: true}

// Set adds or replaces the entry for k's destination. If k has neither Groups nor IDs, Set
// removes the entry. Whatever exceeds the limits is ignored.
func (s *Keys) Set(k wire.Keyed) {
	prefix, name := wire.Split(k.Destination)
	old, known := s.byDestination[k.Destination]
	switch {
	case !k.Groups && !k.IDs:
		s.partitions -= len(old.Partitions.Homes)
		delete(s.byDestination, k.Destination)
		s.topics.Remove(name, k.Destination)
		return
	case len(name) > wire.MaxName || !known && len(s.byDestination) >= Max:
		return
	case s.byDestination == nil:
		s.byDestination = map[string]wire.Keyed{}
	}
	s.partitions -= len(old.Partitions.Homes)
	if k.Partitions.Check() != nil || s.partitions >= maxPartitions {
		k.Partitions = wire.Partitions{}
	}
	s.partitions += len(k.Partitions.Homes)
	s.byDestination[k.Destination] = k
	if prefix == wire.TopicPrefix {
		s.topics.Add(name, k.Destination)
	}
}

// Len returns the number of keyed destinations.
func (s *Keys) Len() int { return len(s.byDestination) }

// Get returns the entry whose name is exactly destination. Wildcards are not expanded.
func (s *Keys) Get(destination string) (k wire.Keyed, found bool) {
	k, found = s.byDestination[destination]
	return k, found
}

// Find returns the entry that applies to the messages for a destination. If several entries
// match a topic, the result is the first by name, with Groups or IDs set if any of them has it
// set.
func (s *Keys) Find(destination string) (k wire.Keyed, found bool) {
	name, isTopic := strings.CutPrefix(destination, wire.TopicPrefix)
	if !isTopic || len(s.byDestination) == 0 {
		return s.Get(destination)
	}
	matches := s.Matching(name)
	if len(matches) == 0 {
		return k, false
	}
	k = s.byDestination[slices.Min(matches)]
	for _, match := range matches {
		other := s.byDestination[match]
		k.Groups, k.IDs = k.Groups || other.Groups, k.IDs || other.IDs
	}
	return k, true
}

// Matching returns the keyed destinations that match the name of a topic.
func (s *Keys) Matching(name string) []string { return s.topics.Match(name, nil) }

// All returns every entry.
func (s *Keys) All() (all []wire.Keyed) {
	for _, k := range s.byDestination {
		all = append(all, k)
	}
	return all
}

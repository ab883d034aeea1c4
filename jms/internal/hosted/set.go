// Package hosted keeps the destinations that one node has announced it is a home of. A node has
// a [Set] for each peer, and routes its sends and consumers by those.
//
// Of Skein it imports only the packages wire and topic.
package hosted

import (
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/topic"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Max limits the destinations of one node.
const Max = 1_000_000

// A Set holds the destinations that one node hosts. It has no lock.
type Set struct {
	Keys Keys

	node     string
	known    bool
	draining bool
	exact    map[string]struct{} // queues and exchanges
	patterns map[string]struct{} // topics, without their prefix
	topics   topic.Index[struct{}]
}

// New returns an empty Set for the node with this id.
func New(node string) *Set {
	return &Set{node: node, exact: map[string]struct{}{}, patterns: map[string]struct{}{}}
}

// Node returns the node's id.
func (s *Set) Node() string { return s.node }

// Known reports whether the node has made its first announcement.
func (s *Set) Known() bool { return s.known }

// Draining reports whether the node is being emptied before it stops.
func (s *Set) Draining() bool { return s.draining }

// Empty reports whether the node is a home of nothing.
func (s *Set) Empty() bool { return len(s.exact)+len(s.patterns) == 0 }

// All returns the destinations, in no order.
func (s *Set) All() []string {
	all := slices.Collect(maps.Keys(s.exact))
	for pattern := range s.patterns {
		all = append(all, wire.TopicPrefix+pattern)
	}
	return all
}

// Update applies an announcement. Whatever exceeds the limits is ignored.
func (s *Set) Update(op *wire.Op) {
	s.known, s.draining = true, op.Draining
	for _, k := range op.Keyed {
		s.Keys.Set(k)
	}
	for _, destination := range op.Remove {
		if pattern, ok := strings.CutPrefix(destination, wire.TopicPrefix); ok {
			delete(s.patterns, pattern)
			s.topics.Remove(pattern, struct{}{})
		}
		delete(s.exact, destination)
	}
	for _, destination := range op.Add {
		switch prefix, name := wire.Split(destination); {
		case len(name) > wire.MaxName || len(s.exact)+len(s.patterns) >= Max:
		case prefix == wire.TopicPrefix:
			s.patterns[name] = struct{}{}
			s.topics.Add(name, struct{}{})
		case prefix == wire.QueuePrefix || prefix == wire.ExchangePrefix:
			s.exact[destination] = struct{}{}
		}
	}
}

// Accepts reports whether a new message for destination may be sent to the node. It is Hosts,
// except that a draining node accepts messages only for its temporary destinations.
func (s *Set) Accepts(destination string) bool {
	if !s.draining {
		return s.Hosts(destination)
	}
	t, temporary := wire.ParseTemporary(destination)
	return temporary && t.Home == s.node
}

// Hosts reports whether the node is a home of destination, which must have no wildcards.
func (s *Set) Hosts(destination string) bool {
	if _, ok := s.exact[destination]; ok {
		return true
	}
	if t, ok := wire.ParseTemporary(destination); ok {
		return t.Home == s.node
	}
	key, ok := strings.CutPrefix(destination, wire.TopicPrefix)
	return ok && len(s.topics.Match(key, nil)) > 0
}

// Feeds reports whether the node may have messages for a consumer of destination. Unlike the
// destination of a send, that of a consumer may have wildcards.
func (s *Set) Feeds(destination string) bool {
	pattern, ok := strings.CutPrefix(destination, wire.TopicPrefix)
	if _, temporary := wire.ParseTemporary(destination); !ok || temporary || !strings.ContainsAny(pattern, "*#") {
		return s.Hosts(destination)
	}
	for declared := range s.patterns {
		if topic.Overlap(declared, pattern) {
			return true
		}
	}
	return false
}

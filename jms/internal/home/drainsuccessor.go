package home

import (
	"cmp"
	"maps"
	"strings"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A queue is keyed if it is ordered or has a dedup window. A drain hands all the messages of a
// keyed queue to one home, which is called the queue's successor. The partitions that lead to
// the queue must go to the same successor, and so must the messages of every other queue that
// those partitions lead to.

func (q *queue) isKeyed() bool { return q.Ordered || q.dedup != nil }

// keyedSources returns the destinations whose partitions decide which home q's messages belong
// at.
func (q *queue) keyedSources() []string {
	if strings.HasPrefix(q.destination, wire.TopicPrefix) {
		return q.home.keyed.overlapping(q.destination)
	}
	return []string{q.destination}
}

// successor returns the only home to which a drain may hand q's messages, or "" if any home
// will do.
func (q *queue) successor() string {
	if !q.isKeyed() {
		return ""
	}
	d := q.home.drain
	successor := d.Queues[q.Name]
	if successor == "" {
		for _, source := range q.keyedSources() {
			successor = cmp.Or(successor, d.Partitions[source])
		}
	}
	return successor
}

// chooseSuccessor records that a drain is starting to hand q's messages to home. It does
// nothing if q is not keyed, or already has a successor.
func (q *queue) chooseSuccessor(home string) {
	h, d := q.home, q.home.drain
	if !q.isKeyed() || d.Queues[q.Name] != "" {
		return
	}
	home = cmp.Or(q.successor(), home)
	named := schema.Successors{Queues: map[string]string{q.Name: home}, Partitions: map[string]string{}}
	for next := q.keyedSources(); len(next) > 0; next = next[1:] {
		if source := next[0]; h.keyed.causes[source] != nil && d.Partitions[source] == "" && named.Partitions[source] == "" {
			named.Partitions[source] = home
			next = append(next, h.relatedDestinations(source)...)
		}
	}
	d.addSuccessors(named)
	schema.SetObject(h.main.txn, schema.DrainKeys.NameKey(q.Name), &schema.Drain{Successors: named})
	h.main.requireSync()
}

func (d *drain) addSuccessors(named schema.Successors) {
	maps.Copy(d.Queues, named.Queues)
	maps.Copy(d.Partitions, named.Partitions)
	for _, home := range named.Queues {
		d.isSuccessor[home] = true
	}
}

// partitionsSuccessor returns the home that takes over a destination's partitions. That is the
// home which has already been given messages of those partitions, or else the first of homes.
func (d *drain) partitionsSuccessor(destination string, homes []*Peer) string {
	return cmp.Or(d.Partitions[destination], homes[0].Node)
}

package home

import (
	"cmp"
	"maps"
	"strings"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A queue that is ordered, or has a dedup window, is keyed: a drain hands all its messages to
// one home, its heir. The partitions that lead to the queue must then go to that heir too, and
// so must the messages of every other queue that those partitions lead to.

func (q *queue) isKeyed() bool { return q.Ordered || q.dedup != nil }

// keyedSources returns the destinations whose partitions say at which home q's messages belong.
func (q *queue) keyedSources() []string {
	if strings.HasPrefix(q.destination, wire.TopicPrefix) {
		return q.home.keyed.overlapping(q.destination)
	}
	return []string{q.destination}
}

// heir returns the one home that a drain may hand q's messages to, or "" if any will do.
func (q *queue) heir() string {
	if !q.isKeyed() {
		return ""
	}
	d := q.home.drain
	heir := d.Queues[q.Name]
	if heir == "" {
		for _, source := range q.keyedSources() {
			heir = cmp.Or(heir, d.Partitions[source])
		}
	}
	return heir
}

// nameHeir notes that a drain begins to hand q's messages to a home, unless q has an heir.
func (q *queue) nameHeir(home string) {
	h, d := q.home, q.home.drain
	if !q.isKeyed() || d.Queues[q.Name] != "" {
		return
	}
	home = cmp.Or(q.heir(), home)
	named := schema.Heirs{Queues: map[string]string{q.Name: home}, Partitions: map[string]string{}}
	for next := q.keyedSources(); len(next) > 0; next = next[1:] {
		if source := next[0]; h.keyed.causes[source] != nil && d.Partitions[source] == "" && named.Partitions[source] == "" {
			named.Partitions[source] = home
			next = append(next, h.relatives(source)...)
		}
	}
	d.addHeirs(named)
	schema.SetObject(h.main.txn, schema.DrainKeys.NameKey(q.Name), &schema.Drain{Heirs: named})
	h.main.requireSync()
}

func (d *drain) addHeirs(named schema.Heirs) {
	maps.Copy(d.Queues, named.Queues)
	maps.Copy(d.Partitions, named.Partitions)
	for _, home := range named.Queues {
		d.isHeir[home] = true
	}
}

// partitionsHeir returns the home that gets a destination's partitions: the one that has had
// messages of those partitions, or else the first of some homes.
func (d *drain) partitionsHeir(destination string, homes []*Peer) string {
	return cmp.Or(d.Partitions[destination], homes[0].Node)
}

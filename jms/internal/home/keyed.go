package home

import (
	"strings"

	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/topic"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A keyedTable has the Home's keyed destinations. A destination is keyed if all the messages of
// one message group, or all the messages with one id, must go to the same home. That is so if
// the destination is ordered or has a dedup window, or leads to a queue that is or does.
// Package partition is the senders' side of this.
type keyedTable struct {
	hosted.Keys
	causes map[string]*keyedCauses // by destination
	// partitions has the stored list of partitions of each destination. After a restart, a
	// transient queue's list is here before the queue has been declared again.
	partitions map[string]wire.Partitions
	// stale has the exchanges whose causes have changed since updateChains last ran.
	stale []*exchange
}

// An affinity says what a destination needs to keep at one home: each message group, each id,
// or both.
type affinity struct{ groups, ids bool }

func affinityFor(settings *wire.Queue) affinity {
	return affinity{settings.Ordered, settings.DedupWindow > 0}
}

func (t affinity) with(other affinity) affinity {
	return affinity{t.groups || other.groups, t.ids || other.ids}
}

func (t *keyedTable) affinityOf(destination string) affinity {
	k, _ := t.Get(destination)
	return affinity{k.Groups, k.IDs}
}

// keyedCauses says why a destination has an affinity for message groups, and why for ids. Each
// cause is a binding to another destination with that affinity. The cause nil stands for the
// destination's own settings.
type keyedCauses struct{ groups, ids map[*binding]bool }

// setKeyed records one cause of a destination's affinity. If via is nil, asked is what the
// destination's own settings need. Otherwise asked is what the target of the binding via needs.
func (h *Home) setKeyed(destination string, via *binding, asked affinity) {
	t := &h.keyed
	causes, groups, ids := t.causes[destination], asked.groups, asked.ids
	if causes == nil {
		if !groups && !ids || isReserved(destination) {
			return
		}
		causes = &keyedCauses{groups: map[*binding]bool{}, ids: map[*binding]bool{}}
		t.causes[destination] = causes
	}
	if via != nil && len(via.exchange.inbound) > 0 && asked != (affinity{causes.groups[via], causes.ids[via]}) {
		t.stale = append(t.stale, via.exchange)
	}
	update := func(set map[*binding]bool, on bool) (some bool) {
		if on {
			set[via] = true
		} else {
			delete(set, via)
		}
		return len(set) > 0
	}
	k := wire.Keyed{Destination: destination, Groups: update(causes.groups, groups), IDs: update(causes.ids, ids)}
	if !k.Groups && !k.IDs {
		delete(t.causes, destination)
		h.forgetPartitions(destination)
	}
	old, wasKeyed := t.Get(destination)
	if old.Groups != k.Groups || old.IDs != k.IDs {
		k.Partitions = t.partitions[destination]
		h.publishKeyed(k)
	}
	if via != nil && (groups || ids) {
		h.sharePartitions(destination, via.Target())
	}
	if !wasKeyed {
		for _, other := range t.overlapping(destination) {
			h.sharePartitions(destination, other)
		}
	}
}

func (h *Home) publishKeyed(k wire.Keyed) {
	h.keyed.Set(k)
	h.unannounced.Keyed = append(h.unannounced.Keyed, k)
}

// overlapping returns the keyed topics that match at least one name that destination also
// matches.
func (t *keyedTable) overlapping(destination string) (others []string) {
	prefix, pattern := wire.Split(destination)
	if prefix != wire.TopicPrefix {
		return nil
	}
	if !strings.ContainsAny(pattern, "*#") {
		return t.Matching(pattern)
	}
	for other := range t.causes {
		if name, ok := strings.CutPrefix(other, wire.TopicPrefix); ok && topic.Overlap(pattern, name) {
			others = append(others, other)
		}
	}
	return others
}

// relatedDestinations returns the destinations through which a message might reach this
// destination, and those to which it might go on from here.
func (h *Home) relatedDestinations(destination string) []string {
	related := h.keyed.overlapping(destination)
	if q, err := h.queue(destination); err == nil {
		for b := range q.bindings {
			related = append(related, b.Source())
		}
	}
	if prefix, name := wire.Split(destination); prefix == wire.ExchangePrefix && h.exchanges[name] != nil {
		for b := range h.exchanges[name].inbound {
			related = append(related, b.Source())
		}
	}
	causes := h.keyed.causes[destination]
	for _, set := range [...]map[*binding]bool{causes.groups, causes.ids} {
		for b := range set {
			if b != nil {
				related = append(related, b.Target())
			}
		}
	}
	return related
}

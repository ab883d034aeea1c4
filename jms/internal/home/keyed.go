package home

import (
	"strings"

	"github.com/skeinmq/skein/jms/internal/offer"
	"github.com/skeinmq/skein/jms/internal/topic"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// keyedTable has the destinations whose messages must each go to one certain home.
// Package partition is the senders' side of this.
type keyedTable struct {
	offer.Keys
	causes map[string]*keyedCauses // by destination
	// partitions has the stored lists. That of a transient queue is there before the
	// queue has been declared again.
	partitions map[string]wire.Partitions
	// stale has the exchanges whose causes have changed since followChains last ran.
	stale []*exchange
}

// ties says what a destination needs kept at one home.
type ties struct{ groups, ids bool }

func tiesFor(settings *wire.Queue) ties { return ties{settings.Ordered, settings.DedupWindow > 0} }

func (t ties) with(other ties) ties { return ties{t.groups || other.groups, t.ids || other.ids} }

func (t *keyedTable) tiesOf(destination string) ties {
	k, _ := t.Get(destination)
	return ties{k.Groups, k.IDs}
}

// keyedCauses says why a destination needs its groups, and its ids, kept at one home: for
// each of these bindings to a destination that does or, under nil, for its own settings.
type keyedCauses struct{ groups, ids map[*binding]bool }

// setKeyed notes what is asked of a destination: by its own settings, if via is nil, or
// else by what that binding leads to.
func (h *Home) setKeyed(destination string, via *binding, asked ties) {
	t := &h.keyed
	causes, groups, ids := t.causes[destination], asked.groups, asked.ids
	if causes == nil {
		if !groups && !ids || unannounced(destination) {
			return
		}
		causes = &keyedCauses{groups: map[*binding]bool{}, ids: map[*binding]bool{}}
		t.causes[destination] = causes
	}
	if via != nil && len(via.exchange.inbound) > 0 && asked != (ties{causes.groups[via], causes.ids[via]}) {
		t.stale = append(t.stale, via.exchange)
	}
	mark := func(set map[*binding]bool, on bool) (some bool) {
		if on {
			set[via] = true
		} else {
			delete(set, via)
		}
		return len(set) > 0
	}
	k := wire.Keyed{Destination: destination, Groups: mark(causes.groups, groups), IDs: mark(causes.ids, ids)}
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
	h.news.Keyed = append(h.news.Keyed, k)
}

// overlapping returns the keyed topics that share some name with a destination.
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

// relatives returns the destinations through which a message for this one might come, or
// to which it might go on.
func (h *Home) relatives(destination string) []string {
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

package home

import (
	"cmp"
	"slices"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A message group must reach the same home whichever way its messages come to their queue. So
// keyed destinations have the same partitions if they are related: joined by bindings, or by
// topics that overlap.

// maxVersionLead limits how far the version of a sender's list of partitions may be ahead of
// the home's clock. So an administrator's list can always outrank a sender's.
const maxVersionLead wire.Millis = 24 * 3600 * 1000

// setPartitions gives the list p to a keyed destination and to all related destinations, except
// those that have a better list. It stores and announces each change.
func (h *Home) setPartitions(destination string, p wire.Partitions) {
	for next := []string{destination}; len(next) > 0; next = next[1:] {
		k, keyed := h.keyed.Get(next[0])
		if !keyed || !p.Outranks(&k.Partitions) {
			continue
		}
		h.logPartitions(&k, &p)
		k.Partitions, h.keyed.partitions[k.Destination] = p, p
		schema.SetObject(h.main.txn, schema.PartitionKeys.NameKey(k.Destination), &p)
		h.main.requireSync()
		h.publishKeyed(k)
		next = append(next, h.relatedDestinations(k.Destination)...)
	}
}

func (h *Home) logPartitions(k *wire.Keyed, p *wire.Partitions) {
	old, log := k.Partitions, h.cfg.Logger.With("destination", k.Destination, "partitions", p.Homes)
	switch {
	case slices.Equal(old.Homes, p.Homes):
	case len(old.Homes) > 0 && old.Version == p.Version:
		log.Error("a destination was divided in two ways, and one is given up: some groups and ids may be at two homes", "before", old.Homes)
	case len(old.Homes) > 0:
		log.Warn("the partitions have changed", "before", old.Homes)
	case !slices.Contains(p.Homes, h.id):
		log.Warn("this home gets no groups or ids until it is given a partition: see skein admin partitions")
	}
}

// sharePartitions gives two destinations that have become related the better of their two
// lists.
func (h *Home) sharePartitions(a, b string) {
	h.setPartitions(a, h.keyed.partitions[b])
	h.setPartitions(b, h.keyed.partitions[a])
}

func (h *Home) forgetPartitions(destination string) {
	delete(h.keyed.partitions, destination)
	h.main.txn.Delete(schema.PartitionKeys.NameKey(destination), 0)
}

// checkPartition refuses a message whose message group or id belongs at another home.
func (h *Home) checkPartition(m *incoming) error {
	k, keyed := h.keyed.Find(m.sentTo)
	if !keyed || !k.Ties(m.groupAndID) {
		return nil
	}
	switch home := k.HomeOf(m.groupAndID); home {
	case h.id:
	case "": // the sender has no partitions in its version, or does not yet know that it needs them
		h.setPartitions(k.Destination, wire.Partitions{Homes: []string{h.id}, Since: h.now})
	default:
		return wire.Misplaced.Errorf("%s: the message's group or id belongs at node %s, not at %s: the partitions have just changed, or the sender is of the first release and must be upgraded", m.sentTo, home, h.id)
	}
	return nil
}

// preparePartitions checks a list of partitions from a sender or from an administrator.
func (p *Peer) preparePartitions(r *request) (err error) {
	action := wire.MayAdminister
	if r.Kind == wire.Partition {
		action, r.Partitions = wire.MaySend, cmp.Or(r.Partitions, new(wire.Partitions))
	}
	if r.Destination, err = wire.Clean(r.Destination); err != nil {
		return err
	}
	if err := p.allow(action, r.Destination); err != nil || r.Partitions == nil {
		return err
	}
	return r.Partitions.Check()
}

// adoptPartitions takes a sender's list, unless the home has a better one.
func (h *Home) adoptPartitions(r *request) error {
	if r.Partitions.Version > uint64(h.now+maxVersionLead) {
		return wire.Invalid.Errorf("the version of the partitions is too high")
	}
	if k, keyed := h.keyed.Find(r.Destination); keyed {
		h.setPartitions(k.Destination, *r.Partitions)
	}
	return nil
}

// repartition answers with a destination's list of partitions. If r has a list, that first
// replaces the old one.
func (h *Home) repartition(r *request) error {
	k, keyed := h.keyed.Get(r.Destination)
	if !keyed {
		k, keyed = h.keyed.Find(r.Destination)
	}
	if !keyed {
		return wire.NotFound.Errorf("node %s has no %s that is ordered or has a dedup window, or feeds such a queue", h.id, r.Destination)
	}
	if r.Partitions != nil {
		// With the time as its version, the list also outranks changes that have not reached
		// this home.
		k.Partitions = wire.Partitions{Homes: r.Partitions.Homes, Version: max(k.Partitions.Version+1, uint64(h.now)), Since: h.now}
		h.setPartitions(k.Destination, k.Partitions)
	}
	r.reply.Partitions = &k.Partitions
	return nil
}

package jms

import (
	"context"
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// Partitions returns the id of the home of each partition of a destination that is
// Ordered, has a DedupWindow, or feeds such a queue. Each group or id belongs to one
// partition. There are none before the destination's first message.
func (a *Admin) Partitions(ctx context.Context, d Destination) ([]string, error) {
	return a.partitions(ctx, d, nil)
}

// SetPartitions gives a destination one partition for each of homes, in which a
// node's id may come more than once. Senders that are linked to this home take the change
// to their others. A sender that is not goes by the old list until then.
//
// The destinations that are bound to d, or that d is bound to, get the same list.
//
// To replace a home that is gone for good, put another in its place in the list, and
// no other group moves. A list of another length moves most groups and ids: their
// order and their repeats are then not checked against what their old homes have.
func (a *Admin) SetPartitions(ctx context.Context, d Destination, homes ...string) error {
	p := &wire.Partitions{Homes: slices.Clone(homes)}
	if err := p.Check(); err != nil {
		return err
	}
	if _, err := a.partitions(ctx, d, p); err != nil {
		return err
	}
	return a.client.locked(func() error {
		destination, err := wire.Clean(string(d))
		a.client.planFor(destination) // which tells the other linked homes
		return err
	})
}

func (a *Admin) partitions(ctx context.Context, d Destination, set *wire.Partitions) ([]string, error) {
	op := wire.Op{Kind: wire.Repartition, Needs: []wire.Feature{wire.Partitioned}, Destination: string(d), Partitions: set}
	reply, err := a.call(ctx, op)
	if err != nil || reply.Partitions == nil {
		return nil, err
	}
	return slices.Clone(reply.Partitions.Homes), nil // the node's own home shares its list
}

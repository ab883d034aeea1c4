package jms

import (
	"context"
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// Partitions returns the id of each partition's home, for a destination that is Ordered, has a
// DedupWindow, or feeds such a queue. Each message group or message id belongs to one partition. A
// destination has no partitions before its first message.
func (a *Admin) Partitions(ctx context.Context, d Destination) ([]string, error) {
	return a.partitions(ctx, d, nil)
}

// SetPartitions gives a destination one partition for each entry in homes. A node's id may appear
// more than once. Senders that are linked to this home pass the change on to their other homes. A
// sender that is not linked to this home uses the old list until the change reaches it.
//
// The destinations that are bound to d, or that d is bound to, get the same list.
//
// To replace a home that is gone for good, put another home in its place in the list; no other
// message group then moves. A list of another length moves most groups and ids. Their order and
// their repeats are then not checked against what their old homes have.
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
		a.client.planFor(destination) // this tells the other linked homes
		return err
	})
}

func (a *Admin) partitions(ctx context.Context, d Destination, list *wire.Partitions) ([]string, error) {
	op := wire.Op{Kind: wire.Repartition, Needs: []wire.Feature{wire.Partitioned}, Destination: string(d), Partitions: list}
	reply, err := a.call(ctx, op)
	if err != nil || reply.Partitions == nil {
		return nil, err
	}
	return slices.Clone(reply.Partitions.Homes), nil // the node's own home shares its list
}

package jms

import (
	"context"
	"errors"
	"fmt"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func (cl *client) browse(ctx context.Context, queue Destination, selector string, yield func(*codec.Message) bool) error {
	op, err := listedOp(wire.Browse, queue, selector)
	if err != nil {
		return err
	}
	findHomes := cl.awaitQueueHomes
	kind := wire.KindOf(Destination(op.Destination).Name())
	unannounced := kind != wire.KindQueue && kind != wire.KindTemporary
	if unannounced {
		findHomes, op.Needs = cl.awaitAllHomes, []wire.Feature{wire.Inspects}
	}
	var homes []*conn
	if err := cl.locked(func() (err error) {
		if err = cl.awaitFirstLinks(ctx); err == nil {
			homes, err = findHomes(ctx, op.Destination)
		}
		return err
	}); err != nil {
		return err
	}

	found := false
	for _, home := range homes {
		more, err := cl.browseHome(ctx, home, op, yield)
		if unannounced && errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil || !more {
			return err
		}
		found = true
	}
	if !found {
		return wire.NotFound.Errorf("no linked node has %s", op.Destination)
	}
	return nil
}

// listedOp returns a request for some messages of any queue that Stats shows.
func listedOp(kind wire.Kind, queue Destination, selector string) (wire.Op, error) {
	clean, err := wire.CleanListed(string(queue))
	if err != nil {
		return wire.Op{}, err
	}
	if err := checkSelector(selector); err != nil {
		return wire.Op{}, err
	}
	if prefix, _ := wire.Split(clean); prefix != wire.QueuePrefix {
		return wire.Op{}, wire.Invalid.Errorf("%s holds no messages: name a queue, or a subscription's", clean)
	}
	return wire.Op{Kind: kind, Destination: clean, Selector: selector}, nil
}

// awaitQueueHomes returns the nodes that announce a queue, once there is at least one.
func (cl *client) awaitQueueHomes(ctx context.Context, queue string) ([]*conn, error) {
	if err := cl.awaitReplicaSetsOf(ctx, queue); err != nil {
		return nil, err
	}
	return cl.awaitHomes(ctx, queue, func() []*conn {
		return cl.homes(func(c *conn) bool { return c.hosted.Feeds(queue) })
	})
}

// awaitAllHomes returns the nodes that could have a queue of a kind that nodes do not announce. It
// returns a replica set in place of its replicas.
func (cl *client) awaitAllHomes(ctx context.Context, _ string) ([]*conn, error) {
	if err := cl.await(ctx, &cl.changed, func() bool { return len(cl.unlinkedReplicaSets()) == 0 }); err != nil {
		if absent := cl.unlinkedReplicaSets(); len(absent) > 0 && cl.Err() == nil {
			err = fmt.Errorf("%w: %w", absent[0].Err(), err)
		}
		return nil, err
	}
	return cl.homes(func(c *conn) bool { return c.leadership == nil || c.isReplicaSet() }), nil
}

// browseHome yields what one home has, and reports whether yield wants more.
func (cl *client) browseHome(ctx context.Context, home *conn, op wire.Op, yield func(*codec.Message) bool) (more bool, err error) {
	for page := (&wire.Op{More: true}); page.More; {
		op.Cursor = page.Cursor
		if home.isReplicaSet() { // a cursor is a stored position, so the next leader can go on from it
			page, err = cl.admin(home.link.Node).call(ctx, op)
		} else {
			page, err = cl.call(ctx, home.link.Node, op)
		}
		if err != nil {
			return false, err
		}
		for i := range min(len(page.Payloads), len(page.Attempts)) {
			m, err := browsed(page, i, home.link.Node)
			if err != nil || !yield(m) {
				return false, err
			}
		}
	}
	return true, nil
}

// browsed returns one message of a node's reply to a browse.
func browsed(page *wire.Op, i int, node string) (*codec.Message, error) {
	m, err := codec.Unmarshal(page.Payloads[i])
	if err != nil {
		return nil, fmt.Errorf("node %s has a message that cannot be read: %w", node, err)
	}
	m.DeliveryCount, m.Redelivered = page.Attempts[i].Count, page.Attempts[i].Redelivered
	return m, nil
}

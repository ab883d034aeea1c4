package jms

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Browse yields the messages of a queue that match a selector, and leaves them
// there. It goes through the linked homes one by one, in the order of delivery,
// once there is one. It shows messages that are not yet acknowledged, and not
// those that are delayed: for those, see [Admin.Inspect]. It ends after its first error.
//
// The queue may be a subscription's or an outbox's, by its name in Stats. Browse then asks
// every linked node, and fails with [ErrNotFound] if none has it. A subscription needs
// [ActionConsume] for its topic.
func (n *Node) Browse(ctx context.Context, queue Destination, selector string) iter.Seq2[*codec.Message, error] {
	return func(yield func(*codec.Message, error) bool) {
		if err := n.browse(ctx, queue, selector, func(m *codec.Message) bool { return yield(m, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

func (n *Node) browse(ctx context.Context, queue Destination, selector string, yield func(*codec.Message) bool) error {
	op, err := listedOp(wire.Browse, queue, selector)
	if err != nil {
		return err
	}
	findHomes := n.awaitQueueHomes
	kind := wire.KindOf(Destination(op.Destination).Name())
	unannounced := kind != wire.KindQueue && kind != wire.KindTemporary
	if unannounced {
		findHomes, op.Needs = n.awaitAllHomes, []wire.Feature{wire.Inspects}
	}
	var homes []*conn
	if err := n.locked(func() (err error) {
		if err = n.settle(ctx); err == nil {
			homes, err = findHomes(ctx, op.Destination)
		}
		return err
	}); err != nil {
		return err
	}

	found := false
	for _, home := range homes {
		more, err := n.browseHome(ctx, home, op, yield)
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

// awaitQueueHomes returns the nodes that announce a queue, once there is one. It is called
// with mu held.
func (n *Node) awaitQueueHomes(ctx context.Context, queue string) ([]*conn, error) {
	if err := n.awaitSetsOf(ctx, queue); err != nil {
		return nil, err
	}
	return n.awaitHomes(ctx, queue, func() []*conn {
		return n.homes(func(c *conn) bool { return c.offer.Feeds(queue) })
	})
}

// awaitAllHomes returns the nodes that could have a queue which none announces. A replica set
// stands for its members. It is called with mu held.
func (n *Node) awaitAllHomes(ctx context.Context, _ string) ([]*conn, error) {
	if err := n.await(ctx, &n.changed, func() bool { return len(n.absentSets()) == 0 }); err != nil {
		if absent := n.absentSets(); len(absent) > 0 && n.Err() == nil {
			err = fmt.Errorf("%w: %w", absent[0].Err(), err)
		}
		return nil, err
	}
	return n.homes(func(c *conn) bool { return c.leadership == nil || c.isSet() }), nil
}

// browseHome yields what one home has, and reports whether yield wants more.
func (n *Node) browseHome(ctx context.Context, home *conn, op wire.Op, yield func(*codec.Message) bool) (more bool, err error) {
	for page := (&wire.Op{More: true}); page.More; {
		op.Cursor = page.Cursor
		if home.isSet() { // a cursor is a stored position, so the next leader can go on from it
			page, err = n.Admin(home.link.Node).call(ctx, op)
		} else {
			page, err = n.call(ctx, home.link.Node, op)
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

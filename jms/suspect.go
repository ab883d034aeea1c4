package jms

import (
	"context"
	"errors"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A delivery is counted when its home hears that it has started, and ordinarily
// the application does not wait for that. A message that ends the process would
// then never be counted, and never dead-lettered. So a home marks as a suspect
// each message that may have done so, and the count of a suspect is synced before
// the application gets it.

// maxAloneWait bounds how long a message waits to be handled alone. The handler
// that it waits for may hang, or may be waiting for it.
const maxAloneWait = time.Minute

// errTakenBack says that a home took a suspect back before it was started.
var errTakenBack = errors.New("the message was taken back")

// startSuspect has the home count d, which was taken in some round, and waits for
// that to be synced. It is called with no lock held. After an error the message is
// back at its home.
func (c *Consumer) startSuspect(ctx context.Context, d *Delivery, round uint64) error {
	n, a := c.node, d.from
	var start *call
	err := n.locked(func() error {
		switch {
		case a.ended || a.round != round:
			return errTakenBack
		case ctx.Err() != nil:
			c.release()
			c.topUp()
			return ctx.Err()
		}
		start = a.conn.ask(wire.Op{Kind: wire.Start, Consumer: a.id, Tags: []uint64{d.tag}})
		c.replenish(a)
		return nil
	})
	if err != nil {
		return err
	}

	select {
	case <-start.done:
	case <-n.ctx.Done():
	case <-ctx.Done():
		_ = d.Return(ctx) // this sends, and does not wait
		return ctx.Err()
	}
	return n.locked(func() error {
		switch {
		case start.err != nil || a.ended:
			return errTakenBack
		case c.closed: // and still attached, for what its session holds
			a.conn.link.Send(wire.Op{Kind: wire.Return, Consumer: a.id, Tags: []uint64{d.tag}})
			return errTakenBack
		}
		c.handToSession(d)
		return nil
	})
}

// awaitAlone waits until no other handler of the node has a message that must be
// handled alone, and makes d the one. Listen ends that with endAlone.
func (d *Delivery) awaitAlone(ctx context.Context) {
	n := d.consumer.node
	select {
	case n.alone <- struct{}{}:
		d.alone = true
	case <-time.After(maxAloneWait):
	case <-ctx.Done():
	case <-n.ctx.Done():
	}
}

func (d *Delivery) endAlone() {
	if d.alone {
		d.alone = false
		<-d.consumer.node.alone
	}
}

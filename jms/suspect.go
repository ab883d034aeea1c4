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

const (
	// suspectPlaces is the size of Node.suspects. A message that must be handled
	// alone takes them all, and any other suspect takes one.
	suspectPlaces = 1 << 30
	// maxPlaceWait bounds how long a suspect waits for its places. The handler that
	// it waits for may hang, or may be waiting for it.
	maxPlaceWait = time.Minute
)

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

// takePlaces waits until the suspect d may be handled: alone, or beside no suspect
// that must be. So a crash is not held against the messages beside its cause.
func (d *Delivery) takePlaces(ctx context.Context, alone bool) {
	n, places := d.consumer.node, int64(1)
	if alone {
		places = suspectPlaces
	}
	ctx, cancel := context.WithTimeout(ctx, maxPlaceWait)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	if n.suspects.Acquire(ctx, places) == nil {
		d.places = places
	}
}

// freePlaces undoes any takePlaces.
func (d *Delivery) freePlaces() {
	if d.places > 0 {
		d.consumer.node.suspects.Release(d.places)
		d.places = 0
	}
}

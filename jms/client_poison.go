package jms

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A delivery is counted when its home hears that it has started, and ordinarily
// the application does not wait for that. A message that ends the process would
// then never be counted, and never dead-lettered. So a home marks as a suspect
// each message that may have done so, and the count of a suspect is synced before
// the application gets it.

const (
	// allSlots is the size of Node.suspects. A message that must be handled
	// alone takes them all, and any other suspect takes one.
	allSlots = 1 << 30
	// maxSlotWait bounds how long a suspect waits for its places. The handler that
	// it waits for may hang, or may be waiting for it.
	maxSlotWait = time.Minute
)

// slotCount is how much of Node.suspects a listener holds.
type slotCount int64

// errTakenBack says that the homes took their messages back before those were started.
var errTakenBack = errors.New("the message was taken back")

// startAndSync has the homes count b, which has a suspect, and waits for that to be
// synced. It returns the deliveries that were not taken back meanwhile. It is called
// with no lock held. After an error all the messages are back at their homes.
func (c *Consumer) startAndSync(ctx context.Context, b Batch) (Batch, error) {
	cl := c.client
	var starts map[*attachment]*call
	err := cl.locked(func() error {
		b = slices.DeleteFunc(b, func(d *Delivery) bool { return d.from.ended || d.from.round != d.round })
		switch {
		case len(b) == 0:
			return errTakenBack
		case ctx.Err() != nil:
			c.release()
			c.topUp()
			return ctx.Err()
		}
		starts = c.start(b, true)
		return nil
	})
	if err != nil {
		return nil, err
	}

	for _, start := range starts {
		select {
		case <-start.done:
		case <-cl.ctx.Done():
		case <-ctx.Done():
			_ = b.Return(ctx) // this sends, and does not wait
			return nil, ctx.Err()
		}
	}
	err = cl.locked(func() error {
		// A closed consumer may still be attached, for what its session holds.
		failed := func(a *attachment) bool { return a.ended || starts[a].err != nil || c.closed }
		for part, rest := b.cutHome(); len(part) > 0; part, rest = rest.cutHome() {
			if a := part[0].from; failed(a) && !a.ended {
				a.conn.link.Send(wire.Op{Kind: wire.Return, Consumer: a.id, Tags: tags(part)})
			}
		}
		b = slices.DeleteFunc(b, func(d *Delivery) bool { return failed(d.from) })
		if len(b) == 0 {
			return errTakenBack
		}
		c.handToSession(b)
		return nil
	})
	return b, err
}

// acquireSlots waits until some messages may be handled: alone, or beside no suspect that
// must be. So a crash is not held against the messages beside its cause.
func (cl *client) acquireSlots(ctx context.Context, messages []fetched) slotCount {
	var need slotCount
	for _, f := range messages {
		switch {
		case !f.Suspect || !f.Redelivered: // a message that has come since the crash did not cause it
		case f.Alone:
			need = allSlots
		default:
			need = max(need, 1)
		}
	}
	if need == 0 {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, maxSlotWait)
	defer cancel()
	defer context.AfterFunc(cl.ctx, cancel)()
	if cl.poisonSlots.Acquire(ctx, int64(need)) != nil {
		return 0
	}
	return need
}

// releaseSlots undoes takePlaces.
func (cl *client) releaseSlots(held slotCount) {
	if held > 0 {
		cl.poisonSlots.Release(int64(held))
	}
}

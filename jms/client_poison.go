package jms

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A poison message is one that crashes the process that handles it.
//
// A home counts a delivery when it receives the consumer's Start, and ordinarily the application
// does not wait for that. A poison message would then never be counted, and so never dead-lettered.
// A home therefore flags each message that may have caused a crash as Suspect. The count of such a
// message is synced before the application gets the message.

const (
	// allSlots is the size of client.poisonSlots. A message that must be handled alone takes all
	// the slots, and any other possible poison message takes one.
	allSlots = 1 << 30
	// maxSlotWait bounds how long a message waits for its slots. The handler that holds them may
	// hang, or may itself be waiting for this message.
	maxSlotWait = time.Minute
)

// A slotCount is how many of client.poisonSlots a worker of Listen holds.
type slotCount int64

// errTakenBack says that the homes took their messages back before those were started.
var errTakenBack = errors.New("the message was taken back")

// startAndSync starts the deliveries in b, which has a possible poison message, and waits until
// their homes have synced the counts. It returns the deliveries that were not taken back meanwhile.
// After an error, all the messages are back at their homes. It is called with no lock held.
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

// acquireSlots waits until some messages may be handled. A message that must be handled alone waits
// for all other possible poison messages, and they wait for it. So a crash does not count against
// messages that merely ran at the same time as its cause. It is called with no lock held.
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

// releaseSlots undoes acquireSlots.
func (cl *client) releaseSlots(slots slotCount) {
	if slots > 0 {
		cl.poisonSlots.Release(int64(slots))
	}
}

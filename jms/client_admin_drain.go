package jms

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// drainPoll is the time between two checks of a drain's status.
const drainPoll = 100 * time.Millisecond

// DrainStatus says how far a drain has got.
type DrainStatus struct {
	// Done says that the node holds no messages, and can be switched off.
	Done bool `json:"done"`
	// Moved counts the messages handed to other homes since the drain began. Left
	// counts those that the node still holds.
	Moved int64 `json:"moved"`
	Left  int64 `json:"left"`
	// Pending has up to 100 entries for what remains to be done, the largest first.
	Pending []DrainPending `json:"pending"`
	// Warnings names up to 100 destinations, bindings and durable subscriptions that the other
	// linked homes lack, and says what becomes of later sends.
	Warnings []string `json:"warnings"`
}

// A DrainPending is a queue that still has messages, or a destination whose partitions or ids
// have yet to be handed over.
type DrainPending struct {
	Destination Destination `json:"destination"`
	Messages    int64       `json:"messages"`
	// Reason says what holds the messages up. It is empty while they are being moved.
	Reason string `json:"reason,omitempty"`
}

// Drain empties the node, and returns once the node can be switched off. The node takes no new
// sends, which go to other homes instead. It moves its messages to the same queues and durable
// subscriptions at the homes that it is linked to. It then hands over its partitions, with the ids
// in their dedup windows.
//
// The node keeps draining if ctx ends, and after a restart, until [Admin.Undrain]. Call Drain again
// to wait again. Progress, if set, is called with every status but the last.
//
// The Admin of a replica drains the whole replica set.
func (a *Admin) Drain(ctx context.Context, progress func(DrainStatus)) (status DrainStatus, _ error) {
	for op := (wire.Op{Kind: wire.Drain, Draining: true, Needs: needsMoves}); ; op.Draining = false {
		reply, err := a.call(ctx, op)
		if err != nil {
			return status, err
		}
		status = drainStatusFromWire(cmp.Or(reply.Drain, new(wire.DrainStatus)))
		if status.Done {
			return status, nil
		}
		if progress != nil {
			progress(status)
		}
		if grace.Sleep(ctx, drainPoll) != nil {
			return status, fmt.Errorf("the node is still draining: %w", ctx.Err())
		}
	}
}

// Undrain makes a node that is draining, or has been drained, take sends again. The messages and
// partitions that the node has handed over stay where they are.
func (a *Admin) Undrain(ctx context.Context) error {
	_, err := a.call(ctx, wire.Op{Kind: wire.Undrain, Needs: needsMoves})
	return err
}

func drainStatusFromWire(w *wire.DrainStatus) DrainStatus {
	s := DrainStatus{Done: w.Done, Moved: w.Moved, Left: w.Left, Pending: []DrainPending{}, Warnings: []string{}}
	for _, wait := range w.Pending {
		s.Pending = append(s.Pending, DrainPending{Destination(wait.Destination), wait.Messages, wire.Printable(wait.Reason)})
	}
	for _, warning := range w.Warnings {
		s.Warnings = append(s.Warnings, wire.Printable(warning))
	}
	return s
}

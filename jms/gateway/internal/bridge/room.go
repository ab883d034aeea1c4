package bridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms"
)

// maxRoomPause bounds the time between two looks at a full queue.
const maxRoomPause = time.Second

// AwaitRoom is called before subscribing to a broker's queue, because messages are safest in
// that queue until the node can take them. It waits until all earlier arrivals are stored, and
// the destination has a home and is not known to be full. It returns how many unacknowledged
// messages to ask the broker for.
func (im *Importer) AwaitRoom(ctx context.Context, to jms.Destination) (prefetch int, _ error) {
	stored := make(chan struct{})
	im.Add(ctx, Arrival{Ack: func() error {
		close(stored)
		return nil
	}})
	select {
	case <-stored:
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	err := im.link.await(blocked, func() error { return im.whyStalled(to, false) }, func() error {
		for pause := minPause; ; pause = min(2*pause, maxRoomPause) {
			prefetch = im.prefetch(ctx, to)
			if prefetch > 0 {
				return nil
			}
			im.link.Up() // the connection is ready, and a short wait is no fault
			if err := grace.Sleep(ctx, pause); err != nil {
				return err
			}
		}
	})
	return prefetch, err
}

// prefetch returns how many messages to ask for: zero for a destination that has no room, and
// otherwise no more than the destination can hold. It knows only the queues of the bridge's
// own node or replica set, because other nodes show their queues only to an administrator.
func (im *Importer) prefetch(ctx context.Context, to jms.Destination) int {
	if im.checkHome(to) != nil {
		return 0
	}
	node := im.link.bridge.node
	admin := node.Admin(node.ID())
	moment, cancel := context.WithTimeout(ctx, maxRoomPause) // a replica set may have no leader
	defer cancel()
	declared, err := admin.Resources(moment)
	if errors.Is(err, jms.ErrOutcomeUnknown) { // the home is too busy to say. Any other failure shows when a message is sent.
		return 0
	}
	limits, exists := declared.Queues[to.Name()]
	if !exists || to != jms.Queue(to.Name()) || limits.DropWhenFull {
		return Window
	}
	stats, err := admin.Stats(moment)
	if err != nil {
		return 0
	}
	for _, q := range stats.Queues {
		if q.Name == to.Name() && (q.Messages >= limits.MaxMessages || q.Bytes >= limits.MaxBytes) {
			return 0
		}
	}
	return int(min(limits.MaxMessages, Window))
}

// checkHome returns the node's explanation if a destination has no home, and otherwise nil.
func (im *Importer) checkHome(to jms.Destination) error {
	moment, cancel := context.WithTimeout(context.Background(), time.Millisecond)
	defer cancel()
	if err := im.link.bridge.node.WaitHome(moment, to); errors.Is(err, jms.ErrNotFound) {
		return err
	}
	return nil
}

// whyStalled explains a long wait for a destination, or for the outbox to it.
func (im *Importer) whyStalled(to jms.Destination, outbox bool) error {
	if outbox {
		return fmt.Errorf("the outbox for %s is %w", to, jms.ErrFull)
	}
	if err := im.checkHome(to); err != nil {
		return err
	}
	return fmt.Errorf("%s is %w, or its home is not keeping up", to, jms.ErrFull)
}

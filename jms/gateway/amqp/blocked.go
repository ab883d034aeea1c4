package amqp

import (
	"fmt"
	"strings"
	"time"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

// probeInterval is how often a client is written to while its messages wait. It may not be
// read meanwhile, so only a failed write shows that it has gone.
const probeInterval = 2 * time.Second

// awaitHome waits for the outcome of a send or a commit, or until the connection's context
// ends. Meanwhile it tells the client whether that waits for room.
func (c *conn) awaitHome(done <-chan struct{}) {
	probe := time.NewTicker(probeInterval)
	defer probe.Stop()
	for {
		cause, changed := c.session.Blocked()
		c.setBlocked(cause)
		select {
		case <-changed:
		case <-probe.C:
			if c.out.write(protocol.AppendHeartbeat) != nil {
				c.cancel()
			}
		case <-done:
			if cause != nil {
				cause, _ = c.session.Blocked()
				c.setBlocked(cause)
			}
			return
		case <-c.ctx.Done():
			return
		}
	}
}

// setBlocked tells the client that its messages wait, and why, or with no cause that they go on.
func (c *conn) setBlocked(cause error) {
	blocked := cause != nil
	if c.blocked.Load() == blocked {
		return
	}
	_ = c.out.write(func(frames []byte) []byte { // the next read fails too
		if c.blocked.Swap(blocked) == blocked {
			return frames
		}
		var notice protocol.Method = &protocol.ConnectionUnblocked{}
		change := int64(-1)
		if blocked {
			notice, change = &protocol.ConnectionBlocked{Reason: strings.ToValidUTF8(fmt.Sprintf("%.200v", cause), "")}, 1
		}
		c.listener.blocked.Add(change)
		if !c.hearsBlocks {
			return frames
		}
		return protocol.AppendMethod(frames, 0, notice)
	})
	if blocked {
		c.warn("an AMQP connection is blocked", cause)
		c.confirms.wake()
	}
}

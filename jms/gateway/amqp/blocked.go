package amqp

import (
	"fmt"
	"strings"
	"time"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/session"
)

// probeInterval is how often a client is written to while its messages wait. It may not be
// read meanwhile, so only a failed write shows that it has gone.
const probeInterval = 2 * time.Second

var errOverdue = fmt.Errorf("a message has waited %v for its home", session.HomeWait)

// awaitHome waits for the outcome of a send or a commit, or until the connection's context
// ends. Meanwhile it tells the client whether that waits for room. It calls overdue, if that
// is set, once it has waited for session.HomeWait. The caller must then reviewBlocked.
func (c *conn) awaitHome(done <-chan struct{}, overdue func()) {
	probe := time.NewTicker(probeInterval)
	defer probe.Stop()
	for waited := time.Duration(0); ; {
		select {
		case <-c.reviewBlocked():
		case <-probe.C:
			waited += probeInterval
			if waited >= session.HomeWait && overdue != nil {
				overdue()
			}
			if c.out.beat() != nil {
				c.cancel()
			}
		case <-done:
			return
		case <-c.ctx.Done():
			return
		}
	}
}

// reviewBlocked tells the client of any change in whether its messages wait. The channel is
// closed when there may be another.
func (c *conn) reviewBlocked() <-chan struct{} {
	c.reviewing.Lock()
	defer c.reviewing.Unlock()
	cause, changed := c.session.Blocked()
	if cause == nil && c.confirms.overdue.Load() {
		cause = errOverdue
	}
	c.setBlocked(cause)
	return changed
}

// shorten cuts text to what a short string holds.
func shorten(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), protocol.MaxShort)], "")
}

// setBlocked tells the client that its messages wait, and why, or with no cause that they go on.
func (c *conn) setBlocked(cause error) {
	blocked := cause != nil
	if c.blocked.Swap(blocked) == blocked {
		return
	}
	var notice protocol.Method
	if blocked {
		notice = &protocol.ConnectionBlocked{Reason: shorten(cause.Error())}
		c.listener.blocked.Add(1)
		c.warn("an AMQP connection is blocked", cause)
	} else {
		notice = &protocol.ConnectionUnblocked{}
		c.listener.blocked.Add(-1)
	}
	if c.hearsBlocks {
		_ = c.out.send(notice) // the next read fails too
	}
	c.confirms.wake()
}

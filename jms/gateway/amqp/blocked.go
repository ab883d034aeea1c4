package amqp

import (
	"fmt"
	"strings"
	"time"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/session"
)

// probeInterval is how often the listener writes to a client whose messages are waiting. The
// listener may not be reading from the client meanwhile, so only a failed write shows that the
// client has gone.
const probeInterval = 2 * time.Second

var errOverdue = fmt.Errorf("a message has waited %v for its home", session.HomeWait)

// awaitHome waits until done is closed, which signals the outcome of a send or a commit, or
// until the connection's context ends. Meanwhile it tells the client whether its messages are
// waiting for room. Once it has waited for session.HomeWait it calls overdue, if that is not
// nil. The caller must call updateBlocked afterwards.
func (c *conn) awaitHome(done <-chan struct{}, overdue func()) {
	probe := time.NewTicker(probeInterval)
	defer probe.Stop()
	for waited := time.Duration(0); ; {
		select {
		case <-c.updateBlocked():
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

// updateBlocked tells the client of any change in whether its messages are waiting. The
// returned channel is closed when that may have changed again.
func (c *conn) updateBlocked() <-chan struct{} {
	c.blockedMu.Lock()
	defer c.blockedMu.Unlock()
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

// setBlocked tells the client that its messages are waiting, and why. A nil cause tells the
// client that they are moving again.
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
	if c.wantsBlocked {
		_ = c.out.send(notice) // if this fails, so does the next read
	}
	c.confirms.wake()
}

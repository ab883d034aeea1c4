package jms

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// attachRetry is the pause before a home that refused a consumer is asked again.
const attachRetry = time.Second

// An attachment is a consumer's connection to one home. It lasts at most as long as the link does.
type attachment struct {
	consumer *Consumer
	conn     *conn
	id       uint64

	attached bool
	since    wire.Millis
	refusal  error
	retry    *time.Timer
	ended    bool
	deleted  bool // the attachment ended because its queue was deleted

	// credit is how many more messages the home may deliver. round counts the consumer's releases:
	// a delivery from an earlier round has been given back, and is ignored.
	credit       int
	fetchedCount int // how many of the consumer's fetched messages came from this home
	round        uint64
	// timeout is the AckTimeout that the home last reported. A home of an earlier release reports
	// none.
	timeout wire.Millis
}

// maybeAttach attaches c to conn's node, if that node is a home of c's destination and c is not
// attached there yet.
func (c *Consumer) maybeAttach(conn *conn) {
	if c.closed || c.lostQueue || !conn.hosted.Known() || c.attachments[conn] != nil || c.only != nil && c.only != conn || !conn.hosted.Feeds(c.attach.Destination) {
		return
	}
	c.client.lastRequestID++
	a := &attachment{consumer: c, conn: conn, id: c.client.lastRequestID}
	c.attachments[conn], conn.attachments[a.id] = a, a
	a.ask()
}

// ask sends the request to attach. If the home refuses, a timer calls again.
func (a *attachment) ask() {
	c := a.consumer
	op := c.attach
	op.Consumer, op.Client = a.id, c.listener.identityFor(a.conn)
	op.Inspection = &wire.Inspection{Attacher: c.attacher()}
	if s := op.Subscription; s != nil { // copy it, since this node's own home cleans it in place
		op.Subscription = new(*s)
	}
	a.conn.ask(op).then = func(call *call) {
		if a.ended {
			return
		}
		a.refusal = call.err
		if a.refusal == nil {
			a.attached, a.since = true, call.reply.Since
			c.description = cmp.Or(call.reply.Description, c.description)
			c.client.recordSubscription(a)
			c.topUp()
		} else {
			a.retry = time.AfterFunc(attachRetry, a.again)
		}
		c.stateChanged()
		if a.conn.isReplicaSet() {
			c.arrival.raise() // see awaitReplicaSets
		}
	}
}

// again repeats a request to attach that was refused, if the node is still a home.
func (a *attachment) again() {
	c := a.consumer
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	switch {
	case a.ended:
	case !c.closed && a.conn.hosted.Feeds(c.attach.Destination):
		a.ask()
	default:
		a.end()
	}
}

// handleDelivery handles a delivery, or a Cancel, which says that the destination is gone.
func (a *attachment) handleDelivery(op *wire.Op) {
	c := a.consumer
	switch {
	case op.Kind == wire.Cancel:
		a.deleted = true
		c.lostQueue = c.listener.speaksAMQP() && len(c.attachments) == 1
		a.end()
		c.maybeAttach(a.conn)
	case op.Round != a.round:
	case len(op.Payloads) > a.credit || len(op.Payloads) != len(op.Attempts):
		a.conn.link.End(errors.New("a home delivered what it had no credit for"))
	default:
		a.credit -= len(op.Payloads)
		c.left = op.Left
		c.addFetched(a, op)
	}
}

// end forgets a, and the messages that were fetched through it.
func (a *attachment) end() {
	c := a.consumer
	a.ended = true
	if a.retry != nil {
		a.retry.Stop()
	}
	delete(c.attachments, a.conn)
	delete(a.conn.attachments, a.id)
	c.fetched = slices.DeleteFunc(c.fetched, func(f fetched) bool { return f.from == a })
	c.topUp()
	a.loseWatched()
	c.stateChanged()
}

// attacher returns the description of c that its homes are sent.
func (c *Consumer) attacher() *wire.Attacher {
	if c.listener == nil {
		return &wire.Attacher{Prefetch: c.limit}
	}
	a := &wire.Attacher{Protocol: "stomp", User: wire.Printable(c.listener.remote.User), Address: c.listener.remote.Address}
	if c.listener.speaksAMQP() {
		a.Protocol = "amqp"
	}
	for w := range c.windows {
		if w.limit > 0 && (a.Prefetch == 0 || w.limit < a.Prefetch) {
			a.Prefetch = w.limit
		}
	}
	return a
}

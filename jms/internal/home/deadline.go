package home

import (
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// overduePause is the least time between two searches for overdue leases.
	overduePause wire.Millis = 20
	// minTimeToStart is the least time that a consumer has to start on a message. It lets the
	// consumer return the message itself before the home takes the message back.
	minTimeToStart wire.Millis = 1000
	noDeadline     wire.Millis = -1
)

// extend sets l's deadline to the time by from now. If by is negative, l gets no deadline.
func (q *queue) extend(l *lease, by wire.Millis) {
	l.deadline = 0
	if by >= 0 {
		l.deadline = q.home.now + min(by, wire.MaxDelay)
		q.nextDeadline = wire.Earliest(q.nextDeadline, l.deadline)
		q.alarm.set(l.deadline)
	}
}

// timeToStart returns how long c may hold a message that it has not started on. The home cannot
// tell a consumer that hangs from a message that is still crossing the network, but the peer
// can. So there is no deadline for a peer that returns such messages itself.
func (c *consumer) timeToStart() wire.Millis {
	if c.peer.returnsUnstarted || c.queue.AckTimeout < 0 {
		return noDeadline
	}
	return max(minTimeToStart, c.queue.AckTimeout, c.startTimeout)
}

// reclaimOverdue takes back the leases whose deadlines have passed, and frees the parked
// messages whose delays are over.
func (q *queue) reclaimOverdue() {
	q.nextDeadline = 0
	q.unpark(q.home.now)
	for _, d := range q.dispatchers {
		for c := range d.consumers {
			c.reclaimOverdue()
		}
	}
}

func (c *consumer) reclaimOverdue() {
	q, now, allowed := c.queue, c.queue.home.now, c.timeToStart()
	for _, l := range c.leases {
		switch {
		case l.deadline == 0:
		case l.deadline > now:
			q.nextDeadline = wire.Earliest(q.nextDeadline, max(l.deadline, now+overduePause))
		case l.started:
			c.retry(l, 0, "not acknowledged in time")
		case q.consumers == 1: // no other consumer could get the message sooner
			q.extend(l, allowed)
		default:
			// Double the time for each try, so that consumers on slow links do not pass the
			// message around for ever.
			c.startTimeout = min(2*allowed, wire.MaxDelay)
			c.stopWaiting() // so that c goes behind the other consumers
			c.abandon(l)
		}
	}
}

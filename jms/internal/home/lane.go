package home

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// maxWindow is the most messages that a lane binds at once.
	maxWindow = 1024
	// diskRetry is how long a lane waits after its home's disk was full, or its message
	// belonged elsewhere.
	diskRetry wire.Millis = 1000
	// forgetfulWait is how long it waits for a home that has no directory.
	forgetfulWait wire.Millis = 60_000
)

// A lane forwards an outbox queue's messages to one home, a batch at a time.
//
// The messages stay where they are in the queue. The lane binds them to its home
// by storing a list of them, with a new stream in which they are numbered. That
// list is synced before they are sent, and ends only on the home's word of how
// many it stored. So a message that is sent again, after any crash, has the
// number that it had before, and none goes to two homes.
type lane struct {
	queue *outboxQueue
	home  string

	// These are stored, while there are messages.
	stream                string // empty if the lane is free to bind
	first                 uint64 // the number of messages[0]
	messages              []*backlog.Message
	forgetful, outOfPlace bool
	// proposed has the partitions that chose the messages, if the home lacked those.
	// After a crash nobody else may have them, and the home would take all for itself.
	proposed *wire.Keyed

	// misplaced says that some of the messages now belong at another home.
	misplaced bool

	sentOn   *Peer       // the link on which the stream was sent
	blocked  bool        // the home is full, and will say in the stream when it has room
	window   int         // how many to bind next
	retryAt  wire.Millis // when to bind again
	giveUpAt wire.Millis // when a forgetful home counts as gone
}

// name returns what Stats calls l.
func (l *lane) name() string { return wire.LanePrefix + l.home + "/" + l.queue.destination }

// idle reports whether l can bind a batch now.
func (l *lane) idle() bool { return l.stream == "" && !l.pausing() }

// pausing reports whether l waits to try again after a refusal. If so, it has its queue
// served then.
func (l *lane) pausing() bool {
	if l.retryAt <= l.queue.home.now {
		return false
	}
	l.queue.alarm.set(l.retryAt)
	return true
}

// bind takes the next free messages for the home at p.
func (l *lane) bind(p *Peer) {
	if batch := l.queue.nextBatch(p, l.window); len(batch) > 0 {
		stored := schema.Lane{Stream: rand.Text(), First: 1, Forgetful: !p.Durable}
		if plan := &l.queue.plan; slices.Contains(plan.Tell, l.home) {
			stored.Proposed = plan.Keyed
		}
		l.hold(stored, batch)
		l.save()
	}
}

// hold makes messages the lane's, in the stream that stored describes.
func (l *lane) hold(stored schema.Lane, messages []*backlog.Message) {
	l.stream, l.first, l.messages = stored.Stream, stored.First, messages
	l.forgetful, l.outOfPlace, l.proposed, l.misplaced = stored.Forgetful, stored.OutOfPlace, stored.Proposed, false
	for _, m := range messages {
		l.queue.backlog.Hold(m)
	}
}

// save stores the list of bound messages, and holds back what the Home says next
// until that is synced.
func (l *lane) save() {
	s, key := l.queue.storage, schema.LaneKeys.NameKey(l.home, l.queue.destination)
	s.requireSync()
	if len(l.messages) == 0 {
		s.txn.Delete(key, 0)
		return
	}
	stored := schema.Lane{For: l.queue.destination, Home: l.home, Forgetful: l.forgetful, Stream: l.stream, First: l.first, OutOfPlace: l.outOfPlace, Proposed: l.proposed}
	for _, m := range l.messages {
		stored.Positions = append(stored.Positions, m.Position)
	}
	schema.SetObject(s.txn, key, &stored)
}

// send sends the bound messages, unless it has on this link. It does so even if
// the node no longer hosts the destination: only that node knows which it stored.
func (l *lane) send() {
	q := l.queue
	if len(l.messages) == 0 || l.sentOn != nil || l.pausing() {
		return
	}
	p := q.home.peers[l.home]
	if p == nil {
		l.awaitHome()
		return
	}
	l.giveUpAt = 0
	if !p.hasRoom(q) {
		return
	}
	if l.proposed != nil {
		if !p.offer.Known() {
			return
		}
		// A list that the home has got meanwhile may be in use, and must stay.
		if k, _ := p.offer.Keys.Find(q.destination); len(k.Partitions.Homes) == 0 {
			p.tell(l.proposed.Partitions.Proposal(q.destination))
		}
	}
	op := wire.Op{Kind: wire.Send, Stream: l.stream, Seq: l.first}
	for _, m := range l.messages {
		op.Payloads = append(op.Payloads, q.backlog.Envelope(m))
	}
	l.sentOn, q.outbox.streams[l.stream] = p, l
	p.tell(op)
}

// awaitHome dead-letters the bound messages once their home is not coming back.
func (l *lane) awaitHome() {
	q := l.queue
	if !l.forgetful {
		return
	}
	l.giveUpAt = cmp.Or(l.giveUpAt, q.home.now+forgetfulWait)
	if l.giveUpAt > q.home.now {
		q.alarm.set(l.giveUpAt)
		return
	}
	for len(l.messages) > 0 {
		q.deadLetter(l.pop(), schema.Rejected, "outcome unknown: node "+l.home+" has no directory, and went away before it confirmed")
	}
	l.save()
	l.startOver()
}

// hear acts on the home's answer.
func (l *lane) hear(op *wire.Op) {
	q := l.queue
	switch {
	case op.Kind == wire.Room && l.blocked:
		l.startOver()
		return
	case op.Kind == wire.Room || l.blocked || op.Seq == 0:
		return
	case op.Kind == wire.Confirm:
		l.confirm(op.Seq)
		l.window = min(2*l.window, maxWindow)
	default:
		l.confirm(op.Seq - 1)
		l.refused(op.Error)
	}
	q.counts.Repeats += uint64(len(op.Repeats))
	if l.outOfPlace && (l.blocked || l.pausing()) {
		l.save()
	} else { // the home has none of the rest, so any home may have them
		l.unbind()
	}
	if !l.blocked {
		l.startOver()
	}
	q.markDirty()
}

// confirm removes the messages that the home has stored: those up to a number.
func (l *lane) confirm(upTo uint64) {
	for l.first <= upTo && len(l.messages) > 0 {
		l.queue.remove(l.pop())
		l.queue.counts.Acknowledged++
	}
}

// refused acts on the home's refusal of the first message that is left.
func (l *lane) refused(refusal *wire.Error) {
	q := l.queue
	// The home will take no more next time than it took now, so send little more.
	l.window = int(min(l.first, maxWindow))
	switch err := refusal.Err(); {
	case errors.Is(err, wire.Full):
		l.blocked = true
	case errors.Is(err, wire.DiskFull), errors.Is(err, wire.Misplaced): // the partitions are changing
		l.retryAt = q.home.now + diskRetry
	case errors.Is(err, wire.NotFound) && !l.sentOn.offer.Takes(q.destination): // it is a home no more
	case errors.Is(err, wire.Draining) && l.sentOn.offer.Draining():
	case len(l.messages) == 0:
	default:
		reason := "refused: " + cmp.Or(err, errNoReason).Error()
		if q.canDeadLetter(reason) {
			q.deadLetter(l.pop(), schema.Rejected, reason)
		} else {
			q.passOver(l.pop())
		}
	}
}

var errNoReason = errors.New("no reason given")

// pop takes the first message off the list. The caller must remove or move it.
func (l *lane) pop() *backlog.Message {
	m := l.messages[0]
	l.messages = l.messages[1:]
	l.first++
	return m
}

// unbind frees the messages that are left, each in the place that it had.
func (l *lane) unbind() {
	for _, m := range l.messages {
		l.queue.free(m)
	}
	l.messages = nil
	l.save()
}

// startOver stops waiting for the home's answer. Any bound messages are sent again,
// and with none the stream ends.
func (l *lane) startOver() {
	delete(l.queue.outbox.streams, l.stream)
	if len(l.messages) == 0 {
		if l.sentOn != nil {
			l.sentOn.tell(wire.Op{Kind: wire.Forget, Stream: l.stream})
		}
		l.stream = ""
	}
	l.sentOn, l.blocked, l.giveUpAt = nil, false, 0
	l.queue.markDirty()
}

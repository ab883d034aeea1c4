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
	// maxWindow is the most messages that a lane binds in one batch.
	maxWindow = 1024
	// diskRetry is how long a lane waits after its home has answered that its disk is full, or
	// that the message belongs at another home.
	diskRetry wire.Millis = 1000
	// disklessWait is how long a lane waits for the return of a home that has no directory.
	disklessWait wire.Millis = 60_000
)

// A lane is the part of an outbox queue that is bound to one home. It forwards messages to that
// home, one batch at a time.
//
// The messages stay in their places in the queue. The lane binds them to its home by storing a
// list of their positions, together with the id of a new send stream in which they are
// numbered. That list is synced before the messages are sent, and is deleted only when the home
// has said how many it stored. So after any crash a message is sent again under the number that
// it had before, and no message goes to two homes.
type lane struct {
	queue *outboxQueue
	home  string

	// These fields are stored for as long as the lane has messages. See [schema.Lane].
	sendStreamID         string // empty if the lane is free to bind a batch
	first                uint64 // the number of messages[0]
	messages             []*backlog.Message
	diskless, outOfPlace bool
	// proposed has the partitions by which the messages were chosen, if the home did not have
	// those partitions. They are stored because after a crash no other node may have them, and
	// the home would then assign every partition to itself.
	proposed *wire.Keyed

	// misplaced says that some of the messages now belong at another home.
	misplaced bool

	sentOn   *Peer       // the link on which the batch has been sent, or nil
	blocked  bool        // the home is full, and will send Room when that ends
	window   int         // how many messages to bind next
	retryAt  wire.Millis // when to bind again
	giveUpAt wire.Millis // when to stop waiting for a home that has no directory
}

// name returns the name under which Stats shows l.
func (l *lane) name() string { return wire.LanePrefix + l.home + "/" + l.queue.destination }

// idle reports whether l can bind a batch now.
func (l *lane) idle() bool { return l.sendStreamID == "" && !l.pausing() }

// pausing reports whether l is waiting to try again after a refusal. If so, it also sets the
// queue's alarm for the end of the wait.
func (l *lane) pausing() bool {
	if l.retryAt <= l.queue.home.now {
		return false
	}
	l.queue.alarm.set(l.retryAt)
	return true
}

// bind binds the next free messages to the home at p.
func (l *lane) bind(p *Peer) {
	if batch := l.queue.nextBatch(p, l.window); len(batch) > 0 {
		stored := schema.Lane{Stream: rand.Text(), First: 1, Diskless: !p.Durable}
		if plan := &l.queue.plan; slices.Contains(plan.Lacking, l.home) {
			stored.Proposed = plan.Keyed
		}
		l.hold(stored, batch)
		l.save()
	}
}

// hold makes messages the lane's batch, in the send stream that stored describes.
func (l *lane) hold(stored schema.Lane, messages []*backlog.Message) {
	l.sendStreamID, l.first, l.messages = stored.Stream, stored.First, messages
	l.diskless, l.outOfPlace, l.proposed, l.misplaced = stored.Diskless, stored.OutOfPlace, stored.Proposed, false
	for _, m := range messages {
		l.queue.backlog.Hold(m)
	}
}

// save stores the list of bound messages. The Home's next answers, and so the batch itself,
// wait until the list is synced.
func (l *lane) save() {
	s, key := l.queue.storage, schema.LaneKeys.NameKey(l.home, l.queue.destination)
	s.requireSync()
	if len(l.messages) == 0 {
		s.txn.Delete(key, 0)
		return
	}
	stored := schema.Lane{For: l.queue.destination, Home: l.home, Diskless: l.diskless, Stream: l.sendStreamID, First: l.first, OutOfPlace: l.outOfPlace, Proposed: l.proposed}
	for _, m := range l.messages {
		stored.Positions = append(stored.Positions, m.Position)
	}
	schema.SetObject(s.txn, key, &stored)
}

// send sends the bound messages, unless they have already been sent on the current link. It
// sends them even to a node that no longer hosts the destination, since only that node knows
// which of them it stored.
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
		if !p.hosted.Known() {
			return
		}
		// If the home has got a list of partitions meanwhile, that list may be in use, and must
		// not be replaced.
		if k, _ := p.hosted.Keys.Find(q.destination); len(k.Partitions.Homes) == 0 {
			p.tell(l.proposed.Partitions.Proposal(q.destination))
		}
	}
	op := wire.Op{Kind: wire.Send, Stream: l.sendStreamID, Seq: l.first}
	for _, m := range l.messages {
		op.Payloads = append(op.Payloads, q.backlog.Envelope(m))
	}
	l.sentOn, q.outbox.sendStreams[l.sendStreamID] = p, l
	p.tell(op)
}

// awaitHome is called while the lane's home is not linked. A home with no directory never
// returns under the same id after a restart. So once such a home has been away for
// disklessWait, awaitHome dead-letters the bound messages.
func (l *lane) awaitHome() {
	q := l.queue
	if !l.diskless {
		return
	}
	l.giveUpAt = cmp.Or(l.giveUpAt, q.home.now+disklessWait)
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

// handleAnswer acts on the home's Confirm, Refuse or Room.
func (l *lane) handleAnswer(op *wire.Op) {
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
	} else { // the home has stored none of the rest, so any home may have them
		l.unbind()
	}
	if !l.blocked {
		l.startOver()
	}
	q.markDirty()
}

// confirm removes the messages numbered up to upTo, which the home has stored.
func (l *lane) confirm(upTo uint64) {
	for l.first <= upTo && len(l.messages) > 0 {
		l.queue.remove(l.pop())
		l.queue.counts.Acknowledged++
	}
}

// refused acts on the home's refusal of the lane's first remaining message.
func (l *lane) refused(refusal *wire.Error) {
	q := l.queue
	// The home is unlikely to take more next time than it took now, so bind only one more than
	// that.
	l.window = int(min(l.first, maxWindow))
	switch err := refusal.Err(); {
	case errors.Is(err, wire.Full):
		l.blocked = true
	case errors.Is(err, wire.DiskFull), errors.Is(err, wire.Misplaced): // Misplaced: the partitions are changing
		l.retryAt = q.home.now + diskRetry
	case errors.Is(err, wire.NotFound) && !l.sentOn.hosted.Hosts(q.destination): // the node no longer hosts the destination
	case errors.Is(err, wire.Draining) && l.sentOn.hosted.Draining():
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

// unbind frees the remaining messages, each in the place that it had.
func (l *lane) unbind() {
	for _, m := range l.messages {
		l.queue.free(m)
	}
	l.messages = nil
	l.save()
}

// startOver stops waiting for the home's answer. Any bound messages will be sent again. If
// there are none, the send stream ends.
func (l *lane) startOver() {
	delete(l.queue.outbox.sendStreams, l.sendStreamID)
	if len(l.messages) == 0 {
		if l.sentOn != nil {
			l.sentOn.tell(wire.Op{Kind: wire.Forget, Stream: l.sendStreamID})
		}
		l.sendStreamID = ""
	}
	l.sentOn, l.blocked, l.giveUpAt = nil, false, 0
	l.queue.markDirty()
}

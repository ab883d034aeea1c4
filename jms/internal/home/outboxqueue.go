package home

import (
	"cmp"
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/partition"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// outboxIdle is how long an empty queue of the outbox is kept.
const outboxIdle wire.Millis = 60_000

// An outboxQueue is a buffer of the messages that were posted to one destination. Priorities,
// delays and expiry work as in any other buffer. It has a lane for each of the destination's
// homes, which binds one batch at a time to that home.
type outboxQueue struct {
	*buffer
	outbox *outbox
	lanes  map[string]*lane // by home
	// cursors say where the search for the next batch starts. In each band, the messages before
	// the cursor are bound or have been skipped. Without cursors, a batch for a home that is
	// down would stay at the head, and each search would walk over all the keys deleted behind
	// it.
	//
	// The homes share the cursors under the key "", unless the destination is keyed. Then each
	// home has its own cursors, which skip the messages of the other homes.
	cursors map[string]*backlog.Cursors
	// rewindAt is when the cursors may go back to the messages that passOver has skipped.
	rewindAt wire.Millis

	// These fields were worked out at this generation of the outbox. local says that this node
	// is one of the homes. It then takes every message that the plan does not send elsewhere.
	homes      []*Peer
	local      bool
	plan       partition.Plan
	generation uint64
	nextHome   int
	deleteAt   wire.Millis // set while the queue is empty
}

// occupancy leaves out the bound messages, so that a home that is down does not block posts to
// the other homes.
func (q *outboxQueue) occupancy() (messages, bytes uint64) {
	bound, boundBytes := q.backlog.Held()
	return q.backlog.Len() - bound, q.backlog.Bytes() - boundBytes
}

// preparePurge has nothing to do: the only holds are on bound messages, which a home may have
// stored.
func (*outboxQueue) preparePurge() {}

// catchUp and demand serve the length limits, which an outbox does not have.
func (*outboxQueue) catchUp()             {}
func (*outboxQueue) demand(uint64) uint64 { return 0 }

// passOn binds and sends all the messages that it can, and deletes q once q has been empty for
// outboxIdle.
func (q *outboxQueue) passOn() {
	q.bindMessages()
	for home, l := range q.lanes {
		l.send()
		if l.sendStreamID == "" && q.home.peers[home] == nil {
			delete(q.lanes, home)
			delete(q.cursors, home)
		}
	}
	if q.backlog.Len() > 0 {
		q.deleteAt = 0
		return
	}
	delete(q.outbox.busy, q)
	q.deleteAt = cmp.Or(q.deleteAt, q.home.now+outboxIdle)
	if q.deleteAt > q.home.now {
		q.alarm.set(q.deleteAt)
	} else {
		q.delete()
	}
}

// bindMessages gives a batch to each home that can take one. The first home is chosen by round
// robin.
func (q *outboxQueue) bindMessages() {
	if q.backlog.Free() == 0 {
		return
	}
	if q.generation != q.outbox.generation || q.plan.RetryAt != 0 && q.plan.RetryAt <= q.home.now {
		q.replan()
	}
	q.alarm.set(q.plan.RetryAt)
	if q.awaitsOldHome() {
		return
	}
	first := q.nextHome
	for i := 0; i < len(q.homes) && q.backlog.Free() > 0; i++ {
		at := (first + i) % len(q.homes)
		p := q.homes[at]
		if l := q.laneFor(p.Node); l.idle() && p.hasRoom(q) {
			l.bind(p)
			q.nextHome = at + 1
		}
	}
}

// replan works out q's homes and its plan afresh, after the links or their destinations have
// changed.
func (q *outboxQueue) replan() {
	h := q.home
	old, self := q.plan.Keyed, h.peers[h.id]
	q.generation, q.homes = q.outbox.generation, q.outbox.homesOf(q.destination)
	q.plan = partition.PlanFor(h.cfg.Planner, q.destination, h.peers, func(p *Peer) *hosted.Set { return p.hosted }, (*Peer).tell, h.now)
	wasLocal := q.local
	q.local = slices.Contains(q.homes, self)
	if q.local && q.plan.Keyed == nil {
		q.homes = []*Peer{self}
	}
	if !old.Equal(q.plan.Keyed) || old != nil && wasLocal != q.local {
		clear(q.cursors)
		for _, l := range q.lanes {
			l.misplaced = slices.ContainsFunc(l.messages, func(m *backlog.Message) bool { return cmp.Or(q.homeOf(m), l.home) != l.home })
		}
	}
}

// awaitsOldHome reports whether a linked home has yet to answer for a message whose message
// group now belongs at another home, as after a drain. Nothing more is bound meanwhile: if the
// old home refuses the message, the message must reach the new home before the rest of its
// group.
func (q *outboxQueue) awaitsOldHome() bool {
	if q.plan.Keyed == nil || !q.plan.Keyed.Groups {
		return false
	}
	for _, l := range q.lanes {
		if l.misplaced && len(l.messages) > 0 && !l.outOfPlace && q.home.peers[l.home] != nil {
			return true
		}
	}
	return false
}

// homeOf returns the one node that may have m, or "" if any home may.
func (q *outboxQueue) homeOf(m *backlog.Message) string {
	if q.plan.Keyed == nil {
		return ""
	}
	decoded := q.backlog.Decode(m)
	return q.plan.HomeOf(wire.KeyOf(&decoded))
}

// isFor reports whether a home may have m.
func (q *outboxQueue) isFor(home *Peer, m *backlog.Message) bool {
	only := q.homeOf(m)
	return only == home.Node || only == "" && (home.Self || !q.local)
}

func (q *outboxQueue) cursorsFor(home *Peer) *backlog.Cursors {
	key := ""
	if q.plan.Keyed != nil {
		key = home.Node
	}
	if q.cursors[key] == nil {
		q.cursors[key] = new(backlog.Cursors)
	}
	return q.cursors[key]
}

// nextBatch returns up to count of the next free messages for a home. The caller must bind
// them.
func (q *outboxQueue) nextBatch(home *Peer, count int) (batch []*backlog.Message) {
	budget, size, cursors := backlog.NewBudget(), 0, q.cursorsFor(home)
	take := func(m *backlog.Message) (more bool) {
		held := q.backlog.IsHeld(m.Position)
		switch {
		case held:
		case m.Expired(q.home.now):
			if q.canExpire() {
				q.expire(m)
			}
		case !q.isFor(home, m):
		case size+m.Size > wire.MaxBytes:
			return false
		default:
			batch, size = append(batch, new(*m)), size+m.Size
		}
		cursors.Pass(m.Position)
		return held || budget.Spend(m.Size) && len(batch) < count
	}
	if !q.scan(cursors, take) {
		if len(batch) == 0 { // the budget was spent on messages that were skipped
			q.alarm.set(q.home.now)
		}
		return batch
	}
	// Every other message has had its chance, so those that passOver skipped may be tried
	// again.
	q.alarm.set(q.rewindAt)
	if q.rewindAt != 0 && q.rewindAt <= q.home.now {
		q.rewindAt = 0
		clear(q.cursors)
	}
	return batch
}

// scan yields the messages from the cursors on, and reports whether it reached the end. The
// order is by priority, or by age if the destination must keep message groups in order.
func (q *outboxQueue) scan(cursors *backlog.Cursors, yield func(*backlog.Message) bool) (ended bool) {
	if k := q.plan.Keyed; k != nil && k.Groups {
		return q.backlog.ScanByAge(cursors, yield)
	}
	for band := range q.backlog.Bands() {
		if !q.backlog.ScanBand(band, cursors.At(band), yield) {
			return false
		}
	}
	return true
}

// passOver frees m, which the disk has no room to dead-letter. The cursors stay past m for a
// while, so that the messages behind m go first.
func (q *outboxQueue) passOver(m *backlog.Message) {
	q.backlog.Release(m)
	q.rewindAt = cmp.Or(q.rewindAt, q.home.now+deadLetterRetry)
}

// free unbinds m, which keeps its place.
func (q *outboxQueue) free(m *backlog.Message) {
	q.backlog.Release(m)
	only := q.homeOf(m)
	for home, cursors := range q.cursors {
		if only == "" || only == home {
			cursors.Rewind(m.Position)
		}
	}
}

func (q *outboxQueue) laneFor(home string) *lane {
	if q.lanes[home] == nil {
		q.lanes[home] = &lane{queue: q, home: home, window: maxWindow}
	}
	return q.lanes[home]
}

// wake is called when a link that was congested has room again.
func (q *outboxQueue) wake() { q.markDirty() }

// delete removes q, which must be empty.
func (q *outboxQueue) delete() {
	for _, l := range q.lanes {
		l.startOver()
	}
	delete(q.outbox.queues, q.destination)
	q.destroy()
}

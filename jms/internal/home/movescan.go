package home

import (
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A moveScan finds the messages of a move. Each pass goes through the delayed messages, and
// then through the ready ones. A message can get behind the scan, by a retry or by becoming the
// first of its message group. So the scan repeats until a pass finds nothing to take.
type moveScan struct {
	stage   moveStage
	delayed backlog.ScheduleCursor
	next    schema.Position // among the ready messages, or those that are set aside
	took    bool            // this pass has taken a message
	left    int64           // how many messages this pass has chosen but could not take
}

type moveStage int

const (
	scanningDelayed moveStage = iota
	scanningReady
	countingAside
	scanned
)

// A batchBuilder collects the messages of one batch.
type batchBuilder struct {
	*move
	// budget limits what is read, and room limits what goes into the batch.
	budget   backlog.Budget
	room     backlog.Budget // in the batch
	parked   map[schema.Position]wire.Millis
	messages []backlog.Message
}

// pick returns the move's next messages, no more than most. An empty result does not mean that
// the move is over: the budget may have run out.
func (mv *move) pick(most int) []backlog.Message {
	h, stored := mv.queue.home, mv.queue.backlog
	b := batchBuilder{move: mv, budget: backlog.NewBudget(), room: h.newBudget(), parked: mv.queue.parkedUntil()}
	b.room.Messages = min(b.room.Messages, most)
	for scan := &mv.scan; scan.stage != scanned; {
		switch scan.stage {
		case scanningDelayed:
			if !stored.ScanDelayed(&scan.delayed, &b.budget, b.consider) {
				return b.messages
			}
			scan.stage = scanningReady
		case scanningReady:
			if !stored.Scan(scan.next, b.considerInOrder) {
				return b.messages
			}
			if scan.took {
				*scan = moveScan{}
				return b.messages
			}
			scan.stage, scan.next = countingAside, 0
		default:
			if !stored.ScanAside(uint64(scan.next), b.considerInOrder) {
				return nil
			}
			scan.stage = scanned
		}
	}
	return nil
}

func (b *batchBuilder) considerInOrder(m *backlog.Message) (done bool) {
	done = b.consider(m)
	if done {
		b.scan.next = m.Position + 1
	}
	return done
}

// consider takes m if m is chosen and free. It also takes as many as it can of the messages
// behind m in its message group. It reports false if m must wait for the next batch.
func (b *batchBuilder) consider(m *backlog.Message) (done bool) {
	if !b.budget.Left() || !b.fits(m) {
		return false
	}
	stored := b.queue.backlog
	b.budget.Spend(m.Size)
	leased := stored.IsHeld(m.Position) && b.parked[m.Position] == 0
	switch {
	case !b.chooses(m):
	case b.scan.stage == countingAside || leased || stored.Waits(m) || m.DeadLetterReason != "":
		b.scan.left++
	default:
		b.take(m)
		stored.ScanBehind(m, func(next *backlog.Message) bool {
			if !b.fits(next) || !b.chooses(next) {
				return false
			}
			b.take(next)
			return true
		})
	}
	return true
}

// fits reports whether m fits in the batch. Any message fits in an empty batch.
func (b *batchBuilder) fits(m *backlog.Message) bool {
	return len(b.messages) == 0 || b.room.Messages > 0 && b.room.Bytes >= m.Size
}

func (b *batchBuilder) take(m *backlog.Message) {
	b.messages, b.scan.took = append(b.messages, *m), true
	b.room.Spend(m.Size)
}

// rewind sets the scan back, so that it finds again the messages of the last batch that the
// target did not store. If the target stored the first message of a message group, the next one
// may lie behind the scan, so another pass is needed.
func (mv *move) rewind(stored int) {
	mv.scan = mv.scanBefore
	mv.scan.took = mv.scan.took || stored > 0
}

// chooses reports whether the move is for m. Messages that arrived after the move began are
// left, so that the move comes to an end.
func (mv *move) chooses(m *backlog.Message) bool {
	return mv.scope.has(m.Position) && mv.queue.selects(mv.selector, m)
}

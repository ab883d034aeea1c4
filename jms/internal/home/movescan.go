package home

import (
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A moveScan finds the messages of a move. It passes through the delayed messages and then
// the ready ones. A message can get behind it, by a retry or by becoming the first of its
// group, so it makes passes until one finds nothing to take.
type moveScan struct {
	stage   moveStage
	delayed backlog.ScheduleCursor
	next    schema.Position // among the ready messages, or those that are set aside
	took    bool            // in this pass
	left    int64           // what this pass has chosen, and could not take
}

type moveStage int

const (
	scanningDelayed moveStage = iota
	scanningReady
	countingAside
	scanned
)

// A picking is one batch as it is collected.
type picking struct {
	*move
	budget   backlog.Budget
	room     backlog.Budget // in the batch
	parked   map[schema.Position]wire.Millis
	messages []backlog.Message
}

// pick returns the move's next messages, up to a number. It may return none before the end.
func (mv *move) pick(most int) []backlog.Message {
	h, stored := mv.queue.home, mv.queue.backlog
	p := picking{move: mv, budget: backlog.NewBudget(), room: h.newBudget(), parked: mv.queue.parkedUntil()}
	p.room.Messages = min(p.room.Messages, most)
	for scan := &mv.scan; scan.stage != scanned; {
		switch scan.stage {
		case scanningDelayed:
			if !stored.ScanDelayed(&scan.delayed, &p.budget, p.consider) {
				return p.messages
			}
			scan.stage = scanningReady
		case scanningReady:
			if !stored.Scan(scan.next, p.considerInOrder) {
				return p.messages
			}
			if scan.took {
				*scan = moveScan{}
				return p.messages
			}
			scan.stage, scan.next = countingAside, 0
		default:
			if !stored.ScanAside(uint64(scan.next), p.considerInOrder) {
				return nil
			}
			scan.stage = scanned
		}
	}
	return nil
}

func (p *picking) considerInOrder(m *backlog.Message) (done bool) {
	done = p.consider(m)
	if done {
		p.scan.next = m.Position + 1
	}
	return done
}

// consider takes m if it is chosen and free, with as many as it can of those behind it in its
// group. It reports false if m must wait for the next batch.
func (p *picking) consider(m *backlog.Message) (done bool) {
	if !p.budget.Left() || !p.fits(m) {
		return false
	}
	stored := p.queue.backlog
	p.budget.Spend(m.Size)
	leased := stored.IsHeld(m.Position) && p.parked[m.Position] == 0
	switch {
	case !p.chooses(m):
	case p.scan.stage == countingAside || leased || stored.Waits(m) || m.DeadLetterReason != "":
		p.scan.left++
	default:
		p.take(m)
		stored.ScanBehind(m, func(next *backlog.Message) bool {
			if !p.fits(next) || !p.chooses(next) {
				return false
			}
			p.take(next)
			return true
		})
	}
	return true
}

// fits lets a large message be a batch by itself.
func (p *picking) fits(m *backlog.Message) bool {
	return len(p.messages) == 0 || p.room.Messages > 0 && p.room.Bytes >= m.Size
}

func (p *picking) take(m *backlog.Message) {
	p.messages, p.scan.took = append(p.messages, *m), true
	p.room.Spend(m.Size)
}

// rewind has the scan find again the messages of the last batch that the target has not stored.
// If it has stored the first of a group, the next may lie behind the scan, and needs another pass.
func (mv *move) rewind(stored int) {
	mv.scan = mv.scanBefore
	mv.scan.took = mv.scan.took || stored > 0
}

// chooses leaves what has come since the move began, so that the move ends.
func (mv *move) chooses(m *backlog.Message) bool {
	return mv.cohort.has(m.Position) && mv.queue.selects(mv.selector, m)
}

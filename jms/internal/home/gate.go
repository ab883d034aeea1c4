package home

import (
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// lazySync is how long a write that nobody waits for may stay unsynced.
const lazySync = 50 * time.Millisecond

// An answer is an operation on its way to a peer.
type answer struct {
	to *Peer
	op wire.Op
}

// A gate holds answers back until the writes before them are synced.
//
// All answers keep their order, also those that promise nothing. So no peer
// ever sees the effect of a promised write that a power failure could undo, and
// all who wait while one sync runs share the next.
type gate struct {
	wanted bool     // a sync is required, and has not begun
	next   []answer // what waits for that sync
	busy   bool     // a required sync is running
	during []answer // what waits for this one

	dirty      bool
	lazy       *time.Timer
	kick, quit chan struct{}
	done       chan struct{}
}

func (g *gate) open() {
	g.kick, g.quit, g.done = make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
	g.lazy = time.NewTimer(lazySync)
	g.lazy.Stop()
}

func (g *gate) close() {
	close(g.quit)
	<-g.done
}

// wrote notes that the disk has something to sync.
func (g *gate) wrote() {
	if !g.dirty {
		g.dirty = true
		g.lazy.Reset(lazySync)
	}
}

// pass takes the answers of a turn whose writes have been applied.
func (g *gate) pass(answers []answer) {
	switch {
	case g.wanted:
		g.next = append(g.next, answers...)
		select {
		case g.kick <- struct{}{}:
		default:
		}
	case g.busy:
		g.during = append(g.during, answers...)
	default:
		sendAnswers(answers)
		for i := range answers {
			answers[i].to.resumeSoon()
		}
	}
}

func sendAnswers(answers []answer) {
	for i := range answers {
		a := &answers[i]
		a.to.held -= a.op.Size()
		a.to.Link.Send(a.op)
	}
}

// syncLoop syncs until Close. Once the Home has failed it leaves the disk alone,
// since no later sync could show that the earlier writes are safe.
func (h *Home) syncLoop() {
	g := &h.gate
	defer close(g.done)
	for {
		select {
		case <-g.quit:
			return
		case <-g.kick:
		case <-g.lazy.C:
		}
		h.mu.Lock()
		needed := h.err == nil && (g.wanted || g.dirty)
		g.busy, g.wanted, g.dirty = g.wanted, false, false
		g.during, g.next = g.next, g.during
		h.mu.Unlock()
		if !needed {
			continue
		}

		err := h.main.store.Sync()
		_ = h.turn(func() { // a failure has gone to Config.Failed
			if err != nil {
				h.check(err)
				return
			}
			sendAnswers(g.during)
			for i := range g.during {
				g.during[i].to.resume()
			}
			g.during, g.busy = empty(g.during), false
		})
	}
}

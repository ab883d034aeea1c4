package home

import (
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// lazySync is how long a write may stay unsynced if no answer waits for it.
const lazySync = 50 * time.Millisecond

// An answer is an operation on its way to a peer.
type answer struct {
	to *Peer
	op wire.Op
}

// A syncQueue holds answers back until the writes that came before them are synced.
//
// All answers keep their order, including those that promise nothing. So no peer ever sees the
// effect of a promised write that a power failure could still undo. All the answers that arrive
// while one sync runs share the next sync.
type syncQueue struct {
	required      bool     // a sync is required, and has not begun
	afterNextSync []answer // the answers that wait for that sync
	syncing       bool     // a required sync is running
	afterThisSync []answer // the answers that wait for the running sync

	unsynced   bool
	lazy       *time.Timer
	kick, quit chan struct{}
	done       chan struct{}
}

func (s *syncQueue) open() {
	s.kick, s.quit, s.done = make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
	s.lazy = time.NewTimer(lazySync)
	s.lazy.Stop()
}

func (s *syncQueue) close() {
	close(s.quit)
	<-s.done
}

// noteWrite notes that the disk has unsynced data.
func (s *syncQueue) noteWrite() {
	if !s.unsynced {
		s.unsynced = true
		s.lazy.Reset(lazySync)
	}
}

// submit takes the answers of a turn whose writes have been committed. It sends them at once
// unless a sync must come first.
func (s *syncQueue) submit(answers []answer) {
	switch {
	case s.required:
		s.afterNextSync = append(s.afterNextSync, answers...)
		select {
		case s.kick <- struct{}{}:
		default:
		}
	case s.syncing:
		s.afterThisSync = append(s.afterThisSync, answers...)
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
		a.to.heldBytes -= a.op.Size()
		a.to.Link.Send(a.op)
	}
}

// syncLoop runs the syncs until Close. Once the Home has failed it syncs no more, since a later
// sync that succeeded would not prove that the earlier writes are safe.
func (h *Home) syncLoop() {
	s := &h.syncQueue
	defer close(s.done)
	for {
		select {
		case <-s.quit:
			return
		case <-s.kick:
		case <-s.lazy.C:
		}
		h.mu.Lock()
		needed := h.err == nil && (s.required || s.unsynced)
		s.syncing, s.required, s.unsynced = s.required, false, false
		s.afterThisSync, s.afterNextSync = s.afterNextSync, s.afterThisSync
		h.mu.Unlock()
		if !needed {
			continue
		}

		err := h.main.store.Sync()
		_ = h.turn(func() { // a failure has gone to Config.Failed
			if err != nil {
				h.stopOnError(err)
				return
			}
			sendAnswers(s.afterThisSync)
			for i := range s.afterThisSync {
				s.afterThisSync[i].to.resume()
			}
			s.afterThisSync, s.syncing = empty(s.afterThisSync), false
		})
	}
}

package home

import (
	"github.com/skeinmq/skein/jms/internal/dedup"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// maxIDs bounds those of one dedup window, and so its memory.
	maxIDs = 100_000_000
	// expirySlack lets ids gather before they are deleted. They count as gone on time.
	expirySlack wire.Millis = 1000
)

// A dedupWindow has the ids that a queue, or a declared topic, has stored lately. An id
// goes into the same write as its message.
type dedupWindow struct {
	home        *Home
	storage     *storage
	destination string
	log         *dedup.Log
	length      wire.Millis
	alarm       alarm
	blocked     waitingStreams
}

// setDedupWindow gives a destination on s a window of some length, and returns that. A
// length of zero forgets its ids, and gives nil.
func (h *Home) setDedupWindow(destination string, s *storage, length wire.Millis) *dedupWindow {
	w := h.dedupWindows[destination]
	if w != nil && (length == 0 || w.storage != s) {
		w.delete()
		w = nil
	}
	if length == 0 {
		return nil
	}
	if w == nil {
		w = h.addDedupWindow(destination, s, s.ids.Create(destination))
	}
	w.length = length
	w.expire()
	return w
}

func (h *Home) addDedupWindow(destination string, s *storage, log *dedup.Log) *dedupWindow {
	w := &dedupWindow{home: h, storage: s, destination: destination, log: log, blocked: waitingStreams{}}
	w.alarm = h.newAlarm(w.expire)
	h.dedupWindows[destination] = w
	if prefix, name := wire.Split(destination); prefix == wire.TopicPrefix {
		h.dedupTopics.Add(name, w)
	}
	return w
}

func (w *dedupWindow) delete() {
	_, name := wire.Split(w.destination)
	w.home.dedupTopics.Remove(name, w)
	delete(w.home.dedupWindows, w.destination)
	w.length = 0
	w.alarm.stop()
	w.blocked.release()
	w.log.Delete()
}

func (w *dedupWindow) has(d dedup.Digest) bool { return w.log.Has(d, w.home.now-w.length) }

func (w *dedupWindow) full() bool { return w.log.Len() >= w.home.maxIDs }

func (w *dedupWindow) errFull() error {
	return wire.Full.Errorf("the dedup window of %s is full, with %d ids", w.destination, w.log.Len())
}

func (w *dedupWindow) add(d dedup.Digest) { w.addAt(d, w.home.now) }

func (w *dedupWindow) addAt(d dedup.Digest, at wire.Millis) {
	w.log.Add(d, at)
	w.alarm.set(w.log.Oldest() + w.length + expirySlack)
}

// expire deletes some of the ids whose time is over.
func (w *dedupWindow) expire() {
	if w.length == 0 { // its alarm rang as it was deleted
		return
	}
	now := w.home.now
	w.log.Expire(now - w.length)
	if !w.full() {
		w.blocked.release()
	}
	switch due := w.log.Oldest() + w.length; {
	case w.log.Len() == 0:
	case due <= now:
		w.alarm.set(now)
	default:
		w.alarm.set(due + expirySlack)
	}
}

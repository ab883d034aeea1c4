package home

import (
	"github.com/skeinmq/skein/jms/internal/dedup"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// maxIDs limits the ids of one dedup window, and so the window's memory.
	maxIDs = 100_000_000
	// expirySlack is how long expired ids may wait, so that many are deleted together. An id
	// stops counting at its exact time regardless.
	expirySlack wire.Millis = 1000
)

// A dedupWindow has the ids of the messages that a queue, or a declared topic, has stored
// lately. An id is stored in the same write as its message.
type dedupWindow struct {
	home        *Home
	storage     *storage
	destination string
	log         *dedup.Log
	length      wire.Millis
	alarm       alarm
	blocked     blockedSendStreams
}

// setDedupWindow gives a destination a dedup window of the given length, kept in s, and returns
// the window. A length of zero deletes the window with its ids, and returns nil.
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
	w := &dedupWindow{home: h, storage: s, destination: destination, log: log, blocked: blockedSendStreams{}}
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

// expire deletes a limited number of expired ids, and sets the alarm for the rest.
func (w *dedupWindow) expire() {
	if w.length == 0 { // the alarm rang just as the window was deleted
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

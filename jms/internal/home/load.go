package home

import (
	"crypto/rand"
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// idLength is in letters of five random bits each.
const idLength = 16

// load reads everything but the messages.
func (h *Home) load() {
	s := h.main
	id, found := s.get([]byte{identityKey})
	if h.id = string(id); !found {
		h.id = strings.ToLower(rand.Text()[:idLength])
		s.batch.Set([]byte{identityKey}, []byte(h.id))
	}
	if counter, found := s.get([]byte{counterKey}); found {
		h.decodeNumbers(counter, &h.lastQueue)
	}

	s.scanAll(topicKeys, func(_, value []byte) { h.topics.add(decodeObject[wire.Queue](h, value)) })
	byID := map[uint64]*queue{}
	s.scanAll(queueKeys, func(key, value []byte) {
		id := keyNumber(key, 0)
		byID[id] = h.addQueue(s, id, decodeObject[definition](h, value))
	})
	s.scanAll(exchangeKeys, func(_, value []byte) {
		def := decodeObject[wire.Exchange](h, value)
		h.exchanges[def.Name] = newExchange(def, s)
	})
	s.scanAll(bindingKeys, func(_, value []byte) { h.addBinding(decodeObject[wire.Binding](h, value)) })
	s.scanAll(stateKeys, func(key, value []byte) {
		if q := byID[keyNumber(key, 0)]; q != nil {
			h.decodeNumbers(value, q.fields()...)
		}
	})
	s.scanAll(attemptKeys, func(key, value []byte) {
		if q := byID[keyNumber(key, 0)]; q != nil {
			var deliveries uint64
			h.decodeNumbers(value, &deliveries)
			q.attempts[position(keyNumber(key, 1))] = int(deliveries)
		}
	})

	for _, q := range byID {
		if q.attended != 0 {
			q.doubt, q.attended = q.next, 0
			q.change()
		}
		if q.For != "" {
			h.outbox.messages += q.messages
		}
		q.due = 1
		q.alarm.set(q, h.now)
	}
	h.sweepMarks()
}

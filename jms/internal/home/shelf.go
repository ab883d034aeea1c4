package home

import (
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A shelf is a store, with the writes to it that this turn has collected.
// Once the Home has failed, reads find nothing.
type shelf struct {
	home  *Home
	store store.Store
	batch store.Batch
}

func (s *shelf) durable() bool { return s == s.home.disk }

func (s *shelf) storage() string {
	if s.durable() {
		return wire.Durable
	}
	return wire.Transient
}

// promise holds back the answers from here on until the writes are synced.
func (s *shelf) promise() {
	if s.durable() {
		s.home.gate.wanted = true
	}
}

func (s *shelf) get(key []byte) (value []byte, found bool) {
	if s.home.apply(); s.home.err != nil {
		return nil, false
	}
	value, found, err := s.store.Get(key)
	s.home.check(err)
	return value, found && err == nil
}

// scan yields the keys in [from, to). Yield may write, but not read.
func (s *shelf) scan(from, to []byte, yield func(key, value []byte) bool) {
	if s.home.apply(); s.home.err == nil {
		s.home.check(s.store.Scan(from, to, yield))
	}
}

// scanAll yields the keys of one kind.
func (s *shelf) scanAll(kind byte, yield func(key, value []byte)) {
	s.scan([]byte{kind}, []byte{kind + 1}, func(key, value []byte) bool {
		yield(key, value)
		return s.home.err == nil
	})
}

// A budget bounds what one turn reads for one purpose, so that a long scan
// takes turns with everything else.
type budget struct{ messages, bytes int }

func newBudget() budget { return budget{messages: 1024, bytes: 4 << 20} }

// spend takes a message from b, and reports whether any of b is left.
func (b *budget) spend(size int) bool {
	b.messages--
	b.bytes -= size
	return b.left()
}

func (b *budget) left() bool { return b.messages > 0 && b.bytes > 0 }

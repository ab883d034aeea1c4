package backlog

import (
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Consumers may have only the first message of a message group. The other messages wait, and a
// list for each group says which one is next.
//
// As a rule a message waits in its place in its band, where scans skip it. A backlog of many
// groups is then read and deleted in about the order in which it was written, which is several
// times quicker than any other order. There are two exceptions, which are set aside where no
// scan meets them: the messages of a large group, and a delayed message that is not the first
// of its group. A message that was set aside goes to the end of its band when it becomes the
// first.

// A group is large once it has more than minLargeGroup messages, and also more than
// 1/largeShare of the backlog's messages.
const minLargeGroup, largeShare = 64, 64

// Waiting returns the number of messages behind the first of their groups.
func (b *Backlog) Waiting() uint64 { return b.state.Waiting }

// Waits reports whether the ready message m is behind another message of its group. If so, m
// must not be held or moved, and only RemoveAny may remove it. Unlike IsBehind, Waits is for a
// scan that is about to skip m, and it may cache m.
func (b *Backlog) Waits(m *Message) bool {
	if !m.Behind {
		return false
	}
	ahead := m.GroupIndex - b.group(m.Group).Head
	if ahead > 0 && ahead <= maxSkippedDepth {
		b.cacheSkipped(m)
	}
	return ahead > 0
}

// Grouped reports what SetGrouped was last given.
func (b *Backlog) Grouped() bool { return b.state.Grouped }

// SetGrouped records whether every ready message that names a group has joined it.
func (b *Backlog) SetGrouped(grouped bool) {
	if b.state.Grouped != grouped {
		b.state.Grouped = grouped
		b.markChanged()
	}
}

// join is link for a message that is new to b, or to its group.
func (b *Backlog) join(band int, r *schema.Record, due wire.Millis) schema.Position {
	if r.Group == "" {
		r.Behind = false
		return b.link(band, r, due)
	}
	g, p := b.group(r.Group), schema.Place(band, b.state.Next)
	ahead := g.Tail - g.Head
	aside := ahead > 0 && due != 0 || ahead > max(minLargeGroup, b.state.Messages/largeShare)
	b.appendEntry(g, r, schema.NewGroupEntry(p, aside, r.Expires != 0))
	r.Behind = ahead > 0
	if r.Behind {
		b.state.Waiting++
	}
	if !aside {
		return b.link(band, r, due)
	}
	s, a := b.set, schema.Aside{Record: *r, Due: due}
	s.value = a.Append(s.value[:0])
	s.txn.Set(b.asideKey(p.Seq()), s.value)
	b.state.Next++
	b.countSize(r.Size)
	b.state.BodyBytes += b.measuredAsideSize(r, p.Seq())
	return p
}

// advance must be called when m has left its group. It makes the group's next message the
// first.
func (b *Backlog) advance(m *Message) {
	if m.Group == "" {
		return
	}
	next, found := b.removeFirst(m)
	if !found {
		return
	}
	b.state.Waiting--
	if next.Aside() {
		b.returnToBand(next.Position())
		return
	}
	if next.Expires() { // a message cannot expire while it waits, so its expiry was not scheduled
		if first, found := b.Get(next.Position()); found {
			b.scheduleExpiry(&first)
		}
	}
	if b.OnFirst != nil {
		b.OnFirst(next.Position())
	}
}

// returnToBand moves a message that was set aside to the end of its band.
func (b *Backlog) returnToBand(p schema.Position) {
	value, _ := b.set.txn.Get(b.asideKey(p.Seq()))
	m, _ := b.set.decodeAside(p, value)
	b.unlinkAside(&m.Record, p.Seq())

	m.Behind, m.OutOfPlace = false, true
	// The message may have been returned and delivered before a crash, which undid both.
	m.Redelivered = m.Redelivered || p.Seq() < b.state.RedeliveredBelow
	to := b.link(p.Band(), &m.Record, m.Due)
	if b.OnMove != nil {
		b.OnMove(p, to, m.Due)
	}
}

// unlinkAside is unlink for a message that is set aside under the number seq.
func (b *Backlog) unlinkAside(r *schema.Record, seq uint64) {
	b.set.txn.Delete(b.asideKey(seq), recordSize)
	b.uncountSize(r.Size)
	b.state.BodyBytes -= b.measuredAsideSize(r, seq)
}

// ScanBehind yields, in order, the messages that wait behind m in its group, until yield
// returns false. m must be the group's first message. yield may only read the messages.
func (b *Backlog) ScanBehind(m *Message, yield func(*Message) bool) {
	if m.Group == "" || b.state.Waiting == 0 {
		return
	}
	rest := *b.groupOfFirst(m) // a copy, whose Head can run ahead
	for rest.first = nil; rest.Head+1 < rest.Tail; {
		rest.Head++
		if rest.Head%schema.PageSize == 0 {
			rest.first = nil
		}
		if gap := b.firstEntry(m.Group, &rest).Gap(); gap > 0 {
			rest.Head, rest.first = rest.Head+gap, nil
		}
		next, found := b.getEntry(b.firstEntry(m.Group, &rest))
		if !found || !yield(&next) {
			return
		}
	}
}

// Find returns the message at p, whether it is ready, delayed until due, or set aside.
func (b *Backlog) Find(p schema.Position, due wire.Millis) (m Message, found bool) {
	if due != 0 {
		m, found = b.getDelayed(due, p)
	} else {
		m, found = b.Get(p)
	}
	if found || b.state.Waiting == 0 {
		return m, found
	}
	value, aside := b.set.txn.Get(b.asideKey(p.Seq()))
	if !aside {
		return m, false
	}
	return b.set.decodeAside(p, value)
}

// getEntry returns the message of an entry in a group's list. The message must not have moved
// since it joined the group.
func (b *Backlog) getEntry(entry schema.GroupEntry) (m Message, found bool) {
	if !entry.Aside() {
		return b.Get(entry.Position())
	}
	value, _ := b.set.txn.Get(b.asideKey(entry.Position().Seq()))
	return b.set.decodeAside(entry.Position(), value)
}

// decodeAside is decode for the message at p that is set aside.
func (s *Set) decodeAside(p schema.Position, value []byte) (m Message, ok bool) {
	var a schema.Aside
	err := a.Decode(value) // a missing value is cut short too
	s.txn.Fail(err)
	return Message{Record: a.Record, Position: p, Due: a.Due}, err == nil
}

// ScanAside yields the messages that are set aside, in order of arrival and starting at the
// number from, until yield returns false. It reports whether it reached the end. yield may only
// read a message, or remove it with RemoveAny. The messages' positions have no band.
func (b *Backlog) ScanAside(from uint64, yield func(*Message) bool) (ended bool) {
	if b.state.Waiting == 0 {
		return true
	}
	ended = true
	b.set.txn.Scan(schema.AsideKeys.Key(b.id, from), schema.AsideKeys.Key(b.id+1), func(key, value []byte) bool {
		m, _ := b.set.decodeAside(schema.Position(schema.KeyNumber(key, 1)), value)
		ended = yield(&m)
		return ended
	})
	return ended
}

package backlog

import (
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Consumers may have only the first message of a group. The others wait, and a list of
// the group's members says whose turn is next.
//
// As a rule a message waits in its place in its band, where scans pass over it. A backlog
// of many groups is then read and deleted in about the order in which it was written, which
// is several times quicker than any other. But the messages of a large group are set aside,
// where no scan meets them, and so is a delayed one. Each of those goes to the end of its
// band when it becomes the first.

// A group is large once it has more than minLargeGroup messages, and more than one in
// largeShare of its backlog's.
const minLargeGroup, largeShare = 64, 64

// Waiting returns the number of messages behind the first of their groups.
func (b *Backlog) Waiting() uint64 { return b.state.Waiting }

// Waits reports whether the ready message m is behind another of its group. If so, it
// must not be held or moved, and only Drop may remove it.
func (b *Backlog) Waits(m *Message) bool {
	if !m.Behind {
		return false
	}
	ahead := m.Member - b.group(m.Group).Head
	if ahead > 0 && ahead <= maxPassedDepth {
		b.keepPassed(m)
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
	b.enlist(g, r, schema.NewMember(p, aside, r.Expires != 0))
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
	b.state.BodyBytes += b.asideShare(r, p.Seq())
	return p
}

// advance follows the departure of m: the next of its group becomes the first.
func (b *Backlog) advance(m *Message) {
	if m.Group == "" {
		return
	}
	next, found := b.dropFirst(m)
	if !found {
		return
	}
	b.state.Waiting--
	if next.Aside() {
		b.bringBack(next.Position())
		return
	}
	if next.Expires() { // which it could not while it waited
		if first, found := b.Get(next.Position()); found {
			b.scheduleExpiry(&first)
		}
	}
	if b.OnFirst != nil {
		b.OnFirst(next.Position())
	}
}

// bringBack moves a message that was set aside to the end of its band.
func (b *Backlog) bringBack(p schema.Position) {
	value, _ := b.set.txn.Get(b.asideKey(p.Seq()))
	m, _ := b.set.decodeAside(p, value)
	b.unlinkAside(&m.Record, p.Seq())

	m.Behind, m.OutOfPlace = false, true
	// A crash may have undone its coming back, and its delivery.
	m.Redelivered = m.Redelivered || p.Seq() < b.state.Doubt
	to := b.link(p.Band(), &m.Record, m.Due)
	if b.OnMove != nil {
		b.OnMove(p, to, m.Due)
	}
}

// unlinkAside is unlink for a message that is set aside under a number.
func (b *Backlog) unlinkAside(r *schema.Record, seq uint64) {
	b.set.txn.Delete(b.asideKey(seq), recordSize)
	b.uncountSize(r.Size)
	b.state.BodyBytes -= b.asideShare(r, seq)
}

// ScanBehind yields, in order, the messages that wait behind m in its group, until yield
// returns false. M must be the group's first. The messages can only be read.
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
		if gap := b.firstMember(m.Group, &rest).Gap(); gap > 0 {
			rest.Head, rest.first = rest.Head+gap, nil
		}
		next, found := b.getMember(b.firstMember(m.Group, &rest))
		if !found || !yield(&next) {
			return
		}
	}
}

// Find returns the message at p, be that ready, delayed until due, or set aside.
func (b *Backlog) Find(p schema.Position, due wire.Millis) (m Message, found bool) {
	if due != 0 {
		m, found = b.GetDelayed(due, p)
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

// getMember returns a message that has not moved since it joined its group.
func (b *Backlog) getMember(member schema.Member) (m Message, found bool) {
	if !member.Aside() {
		return b.Get(member.Position())
	}
	value, _ := b.set.txn.Get(b.asideKey(member.Position().Seq()))
	return b.set.decodeAside(member.Position(), value)
}

// decodeAside is decode for the message at p that is set aside.
func (s *Set) decodeAside(p schema.Position, value []byte) (m Message, ok bool) {
	var a schema.Aside
	err := a.Decode(value) // a missing value is cut short too
	s.txn.Fail(err)
	return Message{Record: a.Record, Position: p, Due: a.Due}, err == nil
}

// ScanAside yields the messages that are set aside, in order of arrival from a number
// on, until yield returns false. It reports whether it reached the end. The messages can
// only be read or dropped, and their positions have no band.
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

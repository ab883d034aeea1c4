package backlog

import "github.com/skeinmq/skein/jms/internal/schema"

// A group is a copy of one group's list of members, so it may be forgotten at any time.
// It has none if Tail is zero.
//
// The stored list is not written again when one message that lies in its place follows
// another, which is the common case. The store then has too low a Head, and whoever loads
// the list skips the members whose records have gone.
type group struct {
	schema.Members
	// first is the page that has Head, if that is not the last and has been read.
	first schema.Page
	// busy says that the group has advanced since it was loaded. One that does not stay in
	// memory for that long is always written, which spares its next load the skipping.
	busy bool
}

// group returns a group's list.
func (b *Backlog) group(name schema.Group) *group {
	if g := b.set.groups.find(b.id, name); g != nil {
		return g
	}
	g := b.loadGroup(name)
	for g.Unmoved && g.Head+1 < g.Tail && (g.Head+1)%schema.PageSize != 0 {
		if _, found := b.Get(b.firstMember(name, g).Position()); found {
			break
		}
		g.Head++
	}
	return g
}

// groupOfFirst is group for the group whose first is m, which may have left its place.
func (b *Backlog) groupOfFirst(m *Message) *group {
	g := b.set.groups.find(b.id, m.Group)
	if g == nil {
		g = b.loadGroup(m.Group)
	}
	g.Head = m.Member
	return g
}

func (b *Backlog) loadGroup(name schema.Group) *group {
	g := b.set.groups.add(b.id, name)
	if value, found := b.set.txn.Get(b.groupKey(name)); found {
		b.set.txn.Fail(g.Decode(value))
		b.set.groups.grew(len(g.Last))
	}
	return g
}

func (b *Backlog) saveGroup(name schema.Group, g *group) {
	s := b.set
	s.value = g.Append(s.value[:0])
	s.txn.Set(b.groupKey(name), s.value)
}

// firstMember returns the member numbered g.Head.
func (b *Backlog) firstMember(name schema.Group, g *group) schema.Member {
	if g.Head/schema.PageSize == (g.Tail-1)/schema.PageSize {
		return g.Last[g.Head%schema.PageSize]
	}
	if g.first == nil {
		value, _ := b.set.txn.Get(b.pageKey(name, g.Head))
		b.set.txn.Fail(g.first.Decode(value, schema.PageSize)) // a missing value is cut short too
		b.set.groups.grew(schema.PageSize)
	}
	return g.first[g.Head%schema.PageSize]
}

// enlist adds a member to the end of r's group g, and gives r its number.
func (b *Backlog) enlist(g *group, r *schema.Record, member schema.Member) {
	s := b.set
	if len(g.Last) == schema.PageSize {
		s.value = g.Last.Append(s.value[:0])
		s.txn.Set(b.pageKey(r.Group, g.Tail-1), s.value)
		g.Last = g.Last[:0]
	}
	before := cap(g.Last)
	r.Member, g.Last = g.Tail, append(g.Last, member)
	g.Tail++
	s.groups.grew(cap(g.Last) - before)
	b.saveGroup(r.Group, g)
}

// noteMoved notes that m, if it is in a group, has moved and is still the first.
func (b *Backlog) noteMoved(m *Message) {
	if m.Behind {
		g := b.groupOfFirst(m)
		g.Unmoved = false
		b.saveGroup(m.Group, g)
	}
}

// dropFirst takes m off its group's list, and returns the next member if there is one.
func (b *Backlog) dropFirst(m *Message) (next schema.Member, found bool) {
	s := b.set
	g := s.groups.find(b.id, m.Group)
	if b.state.Waiting > 0 { // otherwise there is no need to read the list
		g = b.groupOfFirst(m)
	}
	if g == nil || m.Member+1 >= g.Tail {
		if g != nil {
			*g = group{}
		}
		s.txn.Delete(b.groupKey(m.Group), 0)
		return 0, false
	}
	g.Head++
	turnsPage := g.Head%schema.PageSize == 0
	if turnsPage {
		s.txn.Delete(b.pageKey(m.Group, m.Member), 0)
		g.first = nil
	}
	next = b.firstMember(m.Group, g)
	gap := next.Gap()
	if gap > 0 {
		next = memberList{b, m.Group, g}.skipGap(gap)
	}
	if turnsPage || gap > 0 || !g.Unmoved || next.Aside() || !g.busy {
		g.Unmoved, g.busy = !next.Aside(), true
		b.saveGroup(m.Group, g)
	}
	return next, true
}

package backlog

import "github.com/skeinmq/skein/jms/internal/schema"

// A group is a cached copy of one message group's list, and may be evicted at any time. The
// list is empty if Tail is zero.
//
// In the common case, the first message leaves and the next one is still in its place in its
// band. The list is not stored again for that. The stored Head is then too low, so whoever
// loads the list skips the entries whose records have gone.
type group struct {
	schema.GroupList
	// first is the page that contains Head, if that page has been read and is not the last.
	first schema.Page
	// busy says that the group has advanced since it was loaded. The first advance after a load
	// is always stored. So a group that is evicted between its messages never has entries to
	// skip when it is loaded.
	busy bool
}

// group returns a message group's list, from the cache or else from the store.
func (b *Backlog) group(name schema.Group) *group {
	if g := b.set.groups.find(b.id, name); g != nil {
		return g
	}
	g := b.loadGroup(name)
	for g.Unmoved && g.Head+1 < g.Tail && (g.Head+1)%schema.PageSize != 0 {
		if _, found := b.Get(b.firstEntry(name, g).Position()); found {
			break
		}
		g.Head++
	}
	return g
}

// groupOfFirst returns the list of the group whose first message is m. Unlike group, it works
// even if m has left its place.
func (b *Backlog) groupOfFirst(m *Message) *group {
	g := b.set.groups.find(b.id, m.Group)
	if g == nil {
		g = b.loadGroup(m.Group)
	}
	g.Head = m.GroupIndex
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

// firstEntry returns the entry numbered g.Head.
func (b *Backlog) firstEntry(name schema.Group, g *group) schema.GroupEntry {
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

// appendEntry adds an entry to the end of g, which is the list of r's group. It sets
// r.GroupIndex to the entry's number.
func (b *Backlog) appendEntry(g *group, r *schema.Record, entry schema.GroupEntry) {
	s := b.set
	if len(g.Last) == schema.PageSize {
		s.value = g.Last.Append(s.value[:0])
		s.txn.Set(b.pageKey(r.Group, g.Tail-1), s.value)
		g.Last = g.Last[:0]
	}
	before := cap(g.Last)
	r.GroupIndex, g.Last = g.Tail, append(g.Last, entry)
	g.Tail++
	s.groups.grew(cap(g.Last) - before)
	b.saveGroup(r.Group, g)
}

// noteMoved notes that m has a new position, and is still the first of its group if it has one.
func (b *Backlog) noteMoved(m *Message) {
	if m.Behind {
		g := b.groupOfFirst(m)
		g.Unmoved = false
		b.saveGroup(m.Group, g)
	}
}

// removeFirst takes m off its group's list, and returns the next entry if there is one.
func (b *Backlog) removeFirst(m *Message) (next schema.GroupEntry, found bool) {
	s := b.set
	g := s.groups.find(b.id, m.Group)
	if b.state.Waiting > 0 { // otherwise there is no need to read the list
		g = b.groupOfFirst(m)
	}
	if g == nil || m.GroupIndex+1 >= g.Tail {
		if g != nil {
			*g = group{}
		}
		s.txn.Delete(b.groupKey(m.Group), 0)
		return 0, false
	}
	g.Head++
	turnsPage := g.Head%schema.PageSize == 0
	if turnsPage {
		s.txn.Delete(b.pageKey(m.Group, m.GroupIndex), 0)
		g.first = nil
	}
	next = b.firstEntry(m.Group, g)
	gap := next.Gap()
	if gap > 0 {
		next = groupEditor{b, m.Group, g}.skipGap(gap)
	}
	if turnsPage || gap > 0 || !g.Unmoved || next.Aside() || !g.busy {
		g.Unmoved, g.busy = !next.Aside(), true
		b.saveGroup(m.Group, g)
	}
	return next, true
}

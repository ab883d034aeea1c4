package backlog

import "github.com/skeinmq/skein/jms/internal/schema"

// A waiting message that is dropped leaves a gap in its group's list, since the records of
// the other members have their numbers. Gaps that touch are joined, so that neither a drop
// nor a step to the next member takes longer as more are dropped.
//
// Invariants: a list neither starts nor ends with a gap. The first and the last place of a
// gap have its length. A page that lies wholly between those two places is not stored.

// IsBehind reports whether m waits behind another message of its group, in its band or aside.
func (b *Backlog) IsBehind(m *Message) bool { return m.Behind && m.Member > b.group(m.Group).Head }

// Drop is Remove for any message that is not held, including one that waits in its group.
// The rest of the group keeps its order.
func (b *Backlog) Drop(m *Message) {
	if !b.IsBehind(m) {
		b.Remove(m)
		return
	}
	members := memberList{b, m.Group, b.group(m.Group)}
	if members.at(m.Member).Aside() {
		b.unlinkAside(&m.Record, m.Position.Seq())
	} else {
		b.unlink(m)
	}
	b.set.deleteBody(&m.Record)
	b.state.Waiting--
	members.remove(m.Member)
}

// A memberList reads and writes any place of a group's list.
type memberList struct {
	backlog *Backlog
	name    schema.Group
	*group
}

func pageOf(number uint64) uint64 { return number / schema.PageSize }

func (l memberList) inLastPage(number uint64) bool { return pageOf(number) == pageOf(l.Tail-1) }

// page returns the page that has a member.
func (l memberList) page(number uint64) (page schema.Page) {
	if l.inLastPage(number) {
		return l.Last
	}
	txn := l.backlog.set.txn
	value, _ := txn.Get(l.backlog.pageKey(l.name, number))
	txn.Fail(page.Decode(value, schema.PageSize)) // a missing value is cut short too
	return page
}

func (l memberList) at(number uint64) schema.Member { return l.page(number)[number%schema.PageSize] }

func (l memberList) put(number uint64, member schema.Member) {
	page := l.page(number)
	page[number%schema.PageSize] = member
	if !l.inLastPage(number) {
		s := l.backlog.set
		s.value = page.Append(s.value[:0])
		s.txn.Set(l.backlog.pageKey(l.name, number), s.value)
	}
}

// deletePages deletes the pages of some members, as far as those pages are in [from, to).
func (l memberList) deletePages(from, to uint64, numbers ...uint64) {
	for _, number := range numbers {
		if page := pageOf(number); from <= page && page < to {
			l.backlog.set.txn.Delete(l.backlog.pageKey(l.name, number), 0)
			from = page + 1 // the numbers are in order
		}
	}
}

// remove takes a member that is not the first off the list.
func (l memberList) remove(number uint64) {
	first := number - l.at(number-1).Gap()
	if number == l.Tail-1 {
		last := l.page(first - 1)[:(first-1)%schema.PageSize+1]
		l.deletePages(pageOf(first-1), pageOf(number), first-1, first, number-1)
		l.Last, l.Tail = last, first
	} else {
		last := number + l.at(number+1).Gap()
		l.put(first, schema.NewGap(last-first+1))
		l.put(last, schema.NewGap(last-first+1))
		l.deletePages(pageOf(first)+1, pageOf(last), number-1, number, number+1)
	}
	l.first = nil
	l.backlog.saveGroup(l.name, l.group)
}

// skipGap moves Head past the gap that starts there, and returns the member after that.
func (l memberList) skipGap(length uint64) schema.Member {
	start := l.Head
	l.Head, l.first = start+length, nil
	l.deletePages(pageOf(start), pageOf(l.Head), start, l.Head-1)
	return l.backlog.firstMember(l.name, l.group)
}

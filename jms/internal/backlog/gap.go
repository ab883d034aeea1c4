package backlog

import "github.com/skeinmq/skein/jms/internal/schema"

// Removing a message that waits in its message group leaves a gap in the group's list. The gap
// cannot be closed, since the records of the other messages have their indexes in the list.
// Gaps that touch are joined, so that neither a removal nor a step to the next message gets
// slower as more messages are removed.
//
// Invariants: a list neither starts nor ends with a gap. The first and the last entry of a gap
// both hold the gap's length. A page that lies wholly between those two entries is not stored.

// IsBehind reports whether m waits behind another message of its message group, whether m is in
// its band or set aside.
func (b *Backlog) IsBehind(m *Message) bool { return m.Behind && m.GroupIndex > b.group(m.Group).Head }

// RemoveAny is Remove for any message that is not held, including one that waits in its message
// group. The rest of the group keeps its order.
func (b *Backlog) RemoveAny(m *Message) {
	if !b.IsBehind(m) {
		b.Remove(m)
		return
	}
	list := groupEditor{b, m.Group, b.group(m.Group)}
	if list.at(m.GroupIndex).Aside() {
		b.unlinkAside(&m.Record, m.Position.Seq())
	} else {
		b.unlink(m)
	}
	b.set.deleteBody(&m.Record)
	b.state.Waiting--
	list.remove(m.GroupIndex)
}

// A groupEditor reads and writes any entry of a message group's list.
type groupEditor struct {
	backlog *Backlog
	name    schema.Group
	*group
}

func pageOf(number uint64) uint64 { return number / schema.PageSize }

func (e groupEditor) inLastPage(number uint64) bool { return pageOf(number) == pageOf(e.Tail-1) }

// page returns the page that has the entry with this number.
func (e groupEditor) page(number uint64) (page schema.Page) {
	if e.inLastPage(number) {
		return e.Last
	}
	txn := e.backlog.set.txn
	value, _ := txn.Get(e.backlog.pageKey(e.name, number))
	txn.Fail(page.Decode(value, schema.PageSize)) // a missing value is cut short too
	return page
}

func (e groupEditor) at(number uint64) schema.GroupEntry {
	return e.page(number)[number%schema.PageSize]
}

func (e groupEditor) put(number uint64, entry schema.GroupEntry) {
	page := e.page(number)
	page[number%schema.PageSize] = entry
	if !e.inLastPage(number) {
		s := e.backlog.set
		s.value = page.Append(s.value[:0])
		s.txn.Set(e.backlog.pageKey(e.name, number), s.value)
	}
}

// deletePages deletes the page of each entry in numbers, if that page's own number is in [from,
// to).
func (e groupEditor) deletePages(from, to uint64, numbers ...uint64) {
	for _, number := range numbers {
		if page := pageOf(number); from <= page && page < to {
			e.backlog.set.txn.Delete(e.backlog.pageKey(e.name, number), 0)
			from = page + 1 // the numbers are in order
		}
	}
}

// remove takes an entry off the list. The entry must not be the first.
func (e groupEditor) remove(number uint64) {
	first := number - e.at(number-1).Gap()
	if number == e.Tail-1 {
		last := e.page(first - 1)[:(first-1)%schema.PageSize+1]
		e.deletePages(pageOf(first-1), pageOf(number), first-1, first, number-1)
		e.Last, e.Tail = last, first
	} else {
		last := number + e.at(number+1).Gap()
		e.put(first, schema.NewGap(last-first+1))
		e.put(last, schema.NewGap(last-first+1))
		e.deletePages(pageOf(first)+1, pageOf(last), number-1, number, number+1)
	}
	e.first = nil
	e.backlog.saveGroup(e.name, e.group)
}

// skipGap moves Head past the gap that starts at Head, and returns the entry after the gap.
func (e groupEditor) skipGap(length uint64) schema.GroupEntry {
	start := e.Head
	e.Head, e.first = start+length, nil
	e.deletePages(pageOf(start), pageOf(e.Head), start, e.Head-1)
	return e.backlog.firstEntry(e.name, e.group)
}

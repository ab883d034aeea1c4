package amqp

import (
	"cmp"
	"slices"
	"sync"
)

// An entry is a delivery that the client has yet to settle.
type entry struct {
	tag    uint64 // the client's name for the delivery
	number uint64 // the session's name for it, or zero once the entry has been taken
}

// A ledger gives a channel's deliveries their tags, and keeps those that are unsettled.
// It is safe for use by many goroutines.
type ledger struct {
	mu      sync.Mutex
	lastTag uint64
	// entries is in order of tag. An entry that is taken from the middle leaves a gap, until
	// half are gaps, so the order in which a client settles makes no difference to the cost.
	entries []entry
	gaps    int
}

// issue returns the next tag. A number of zero stands for a delivery that needs no acknowledgement.
func (l *ledger) issue(number uint64) (tag uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastTag++
	if number != 0 {
		l.entries = append(l.entries, entry{l.lastTag, number})
	}
	return l.lastTag
}

// take removes and returns the entry with a tag. If multiple is set it also takes all earlier
// entries, and a tag of zero then stands for every entry. Found is false if there is no such
// entry.
func (l *ledger) take(tag uint64, multiple bool) (taken []entry, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i, found := slices.BinarySearchFunc(l.entries, tag, func(e entry, tag uint64) int { return cmp.Compare(e.tag, tag) })
	if multiple && tag == 0 {
		i = len(l.entries) - 1
	} else if !found || l.entries[i].number == 0 {
		return nil, false
	}
	if multiple || i == 0 {
		taken, l.entries = slices.DeleteFunc(l.entries[:i+1:i+1], isGap), l.entries[i+1:]
		l.gaps -= i + 1 - len(taken)
		return taken, true
	}
	taken, l.entries[i].number = []entry{l.entries[i]}, 0
	l.gaps++
	if 2*l.gaps > len(l.entries) {
		l.entries, l.gaps = slices.DeleteFunc(l.entries, isGap), 0
	}
	return taken, true
}

func (l *ledger) takeAll() []entry {
	taken, _ := l.take(0, true)
	return taken
}

func isGap(e entry) bool { return e.number == 0 }

// restore undoes take.
func (l *ledger) restore(taken []entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries, l.gaps = append(slices.DeleteFunc(l.entries, isGap), taken...), 0
	slices.SortFunc(l.entries, func(a, b entry) int { return cmp.Compare(a.tag, b.tag) })
}

func numbersOf(entries []entry) []uint64 {
	numbers := make([]uint64, len(entries))
	for i, e := range entries {
		numbers[i] = e.number
	}
	return numbers
}

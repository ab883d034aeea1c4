package raftlog

import "slices"

// Behind returns an index at which Compact would keep the newest entries that fill about the
// given number of segments.
func (l *Log) Behind(segments int) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	room := int64(segments) * l.segmentSize
	for _, s := range slices.Backward(l.segments) {
		if room <= 0 {
			return s.highest + 1
		}
		room -= s.cost
	}
	return l.base
}

// Removable returns how many segments Compact would remove.
func (l *Log) Removable(index uint64) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.removable(index)
}

// removable counts the segments that Compact may remove. It never counts the tail, nor the
// segment with the record of the index, because that record has the index's term.
func (l *Log) removable(index uint64) (count int) {
	for count < len(l.segments)-1 && l.segments[count].highest < min(index, l.last()) {
		count++
	}
	return count
}

// Compact removes as many of the first segments as it can while it keeps the entries after
// index, which must be committed. It keeps removed files as spares to write over, as long as
// the log has at most maxFiles files in all.
func (l *Log) Compact(index uint64, maxFiles int) error {
	l.mu.Lock()
	count := l.removable(index)
	removed := l.stranded
	for _, s := range l.segments[:count] {
		removed = append(removed, s.number)
	}
	l.stranded = nil
	l.segments = slices.Delete(l.segments, 0, count)
	room := maxFiles - len(l.segments)
	if count > 0 {
		l.forgetUpTo(removed[len(removed)-1])
	}
	l.mu.Unlock()

	for _, number := range removed {
		if err := l.fs.Rename(l.path(number), l.sparePath(number)); err != nil {
			return err
		}
		l.spares = append(l.spares, number)
	}
	for ; len(l.spares) > max(0, room); l.spares = l.spares[1:] {
		if err := l.fs.Remove(l.sparePath(l.spares[0])); err != nil {
			return err
		}
	}
	return nil
}

// forgetUpTo forgets the entries in the segments up to a number.
func (l *Log) forgetUpTo(number uint64) {
	gone := 0
	for gone < len(l.places) && l.places[gone].segment.number <= number {
		gone++
	}
	if gone == 0 {
		return
	}
	l.base, l.baseTerm = l.base+uint64(gone), l.places[gone-1].term
	l.places = slices.Clone(l.places[gone:])
	if len(l.recent) > len(l.places) {
		l.recent, l.recentCost = nil, 0
	}
}

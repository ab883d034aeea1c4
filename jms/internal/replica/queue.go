package replica

import "sync"

// A workQueue has work for one goroutine. The instance's lock guards it, and Raft's limits
// bound it.
type workQueue[T any] struct {
	ready  sync.Cond
	items  []T
	closed bool
}

func (q *workQueue[T]) push(item T) {
	q.items = append(q.items, item)
	q.ready.Signal()
}

// take waits for work, and returns all of it, or nil once q is closed. The caller passes in
// the slice that the previous call returned, which q uses again.
func (q *workQueue[T]) take(last []T) []T {
	clear(last)
	for len(q.items) == 0 && !q.closed {
		q.ready.Wait()
	}
	if q.closed {
		return nil
	}
	items := q.items
	q.items = last[:0]
	return items
}

func (q *workQueue[T]) close() {
	q.closed = true
	q.ready.Signal()
}

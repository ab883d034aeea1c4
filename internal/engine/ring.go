package engine

// A ring is a first-in, first-out list that does not allocate once it has
// grown to fit.
type ring[T comparable] struct {
	items   []T // a power of two of them
	head, n int
}

func (r *ring[T]) slot(i int) *T { return &r.items[(r.head+i)&(len(r.items)-1)] }
func (r *ring[T]) at(i int) T    { return *r.slot(i) }

func (r *ring[T]) push(v T) {
	if r.n == len(r.items) {
		items := make([]T, max(2, 2*r.n))
		for i := range r.n {
			items[i] = r.at(i)
		}
		r.items, r.head = items, 0
	}
	*r.slot(r.n) = v
	r.n++
}

func (r *ring[T]) pop() T {
	var v T
	v, r.items[r.head] = r.items[r.head], v
	r.head = (r.head + 1) & (len(r.items) - 1)
	r.n--
	return v
}

// rotate moves the first item to the back. It is small enough to be inlined, so
// that a socket with one peer makes no call.
func (r *ring[T]) rotate() {
	if r.n > 1 {
		r.requeue()
	}
}

func (r *ring[T]) requeue() { r.push(r.pop()) }

// remove takes out the first item equal to v, and reports whether there was one.
func (r *ring[T]) remove(v T) bool {
	for i := range r.n {
		if r.at(i) == v {
			for ; i > 0; i-- {
				*r.slot(i) = r.at(i - 1)
			}
			r.pop()
			return true
		}
	}
	return false
}

package topic

// An Index is a set of (pattern, value) pairs, searched by key. The zero Index
// is empty and ready to use.
//
// It has no lock. [Index.Match] only reads, so calls to it may run together,
// but none may run during an Add or a Remove.
type Index[T comparable] struct {
	root  node[T] // of the empty pattern
	table table[T]
}

// Add binds v to pattern, unless it is bound already.
func (x *Index[T]) Add(pattern string, v T) {
	if x.root.detail == nil {
		x.root.detail = new(detail[T])
	}
	n := &x.root
	for _, word := range split(pattern) {
		hash := hashPath(n.hash, hashWord(word))
		slot := x.table.find(n.detail, hash, word)
		if slot < 0 {
			n.gainChild(word)
			slot = x.table.insert(n.detail, hash, word)
		}
		n = &x.table.nodes[slot]
	}
	n.detail.values.add(v)
	n.noteValues()
}

// Remove unbinds v from pattern, if it is bound, and frees the nodes that only this pair
// needed. Its time does not depend on how many values the pattern has.
func (x *Index[T]) Remove(pattern string, v T) {
	if x.root.detail == nil {
		return
	}
	type step struct {
		parent *detail[T]
		hash   uint32
		word   string
	}
	var path []step
	n := &x.root
	for _, word := range split(pattern) {
		hash := hashPath(n.hash, hashWord(word))
		slot := x.table.find(n.detail, hash, word)
		if slot < 0 {
			return
		}
		path = append(path, step{n.detail, hash, word})
		n = &x.table.nodes[slot]
	}
	n.detail.values.remove(v)
	n.noteValues()

	// Each deletion moves nodes, so each is looked up afresh.
	slot := func(s step) int { return x.table.find(s.parent, s.hash, s.word) }
	for i := len(path) - 1; i >= 0 && n.flags == 0; i-- {
		x.table.delete(slot(path[i]))
		n = &x.root
		if i > 0 {
			n = &x.table.nodes[slot(path[i-1])]
		}
		n.loseChild(path[i].word)
	}
}

func childFlag(word string) flags {
	switch word {
	case oneWord:
		return hasOneWord
	case anyWords:
		return hasAnyWords
	}
	return hasLiteral
}

func (n *node[T]) gainChild(word string) {
	flag := childFlag(word)
	if flag == hasLiteral {
		n.detail.literals++
	}
	n.flags |= flag
}

func (n *node[T]) loseChild(word string) {
	flag := childFlag(word)
	if flag == hasLiteral {
		n.detail.literals--
		if n.detail.literals > 0 {
			return
		}
	}
	n.flags &^= flag
}

// noteValues brings the node up to date with its detail's values.
func (n *node[T]) noteValues() {
	var none T
	n.value = none
	n.flags &^= hasValue | hasManyValues
	switch values := n.detail.values.list; len(values) {
	case 0:
	case 1:
		n.value = values[0]
		n.flags |= hasValue
	default:
		n.flags |= hasManyValues
	}
}

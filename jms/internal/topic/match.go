package topic

import "slices"

// usualStates is how many nodes a match can follow at once without allocating.
const usualStates = 32

// Match appends to dst the value of each pair whose pattern matches key. A
// value comes once for each such pattern, in an order that depends only on the
// key and on the calls to Add and Remove so far.
func (x *Index[T]) Match(key string, dst []T) []T {
	// All the ways of matching advance together, one word at a time. No node is in the lists
	// twice, so each word costs at most one step for each node.
	var (
		buffers [3][usualStates]*node[T]
		here    = append(buffers[0][:0], &x.root) // the nodes that took the last word
		next    = buffers[1][:0]
		loops   = buffers[2][:0] // each "#" reached, which takes every later word
		inLoops map[*node[T]]bool
	)
	for more := key != ""; ; here, next = next, here[:0] {
		// A "#" may stand for no word, so it is reached with its parent.
		for _, n := range here {
			for n.flags&hasAnyWords != 0 {
				n = x.child(n, anyWords, anyWordsHash)
				if inLoops[n] || slices.Contains(loops[:min(len(loops), usualStates)], n) {
					break
				}
				loops = append(loops, n)
				if len(loops) > usualStates {
					if inLoops == nil {
						inLoops = make(map[*node[T]]bool)
					}
					inLoops[n] = true
				}
			}
		}
		here = append(here, loops...)
		if !more || len(here) == 0 {
			break
		}

		var word string
		word, key, more = cut(key)
		hash, literal := hashWord(word), childFlag(word)&hasLiteral
		for _, n := range here {
			if n.flags&literal != 0 {
				if child := x.child(n, word, hash); child != nil {
					next = append(next, child)
				}
			}
			if n.flags&hasOneWord != 0 {
				next = append(next, x.child(n, oneWord, oneWordHash))
			}
		}
	}

	for _, n := range here {
		if n.flags&hasValue != 0 {
			dst = append(dst, n.value)
		} else if n.flags&hasManyValues != 0 {
			dst = append(dst, n.detail.values.list...)
		}
	}
	return dst
}

func (x *Index[T]) child(n *node[T], word string, wordHash uint64) *node[T] {
	if slot := x.table.find(n.detail, hashPath(n.hash, wordHash), word); slot >= 0 {
		return &x.table.nodes[slot]
	}
	return nil
}

package lastvalue

import (
	"iter"
	"strings"

	"github.com/google/btree"
)

// degree is that of the B-trees.
const degree = 32

// Limits bound a feed's topics.
type Limits struct{ Topics, Bytes int }

// A table finds a topic in constant time, and lists the topics of a prefix in order.
type table[V any] struct {
	byName  map[string]*V
	inOrder *btree.BTreeG[row[V]]
}

type row[V any] struct {
	topic string
	value *V
}

func newTable[V any]() table[V] {
	return table[V]{make(map[string]*V), btree.NewG(degree, func(a, b row[V]) bool { return a.topic < b.topic })}
}

func (t table[V]) len() int { return len(t.byName) }

// find returns nil if there is no such topic.
func (t table[V]) find(topic []byte) *V { return t.byName[string(topic)] }

func (t table[V]) add(topic string, value *V) {
	t.byName[topic] = value
	t.inOrder.ReplaceOrInsert(row[V]{topic, value})
}

func (t table[V]) remove(topic string) {
	delete(t.byName, topic)
	t.inOrder.Delete(row[V]{topic: topic})
}

// A scan is a position among the topics of a prefix. The table may change between visits.
type scan struct {
	prefix string
	next   string // the least topic that may be yet to visit
}

func newScan(prefix string) *scan { return &scan{prefix: prefix, next: prefix} }

// rest yields the topics that s has yet to visit. If the loop breaks, s resumes after the
// topic that it broke at. The loop must not change the table.
func (t table[V]) rest(s *scan) iter.Seq[*V] {
	return func(yield func(*V) bool) {
		t.inOrder.AscendGreaterOrEqual(row[V]{topic: s.next}, func(r row[V]) bool {
			if !strings.HasPrefix(r.topic, s.prefix) {
				return false
			}
			more := yield(r.value)
			if !more {
				s.next = r.topic + "\x00"
			}
			return more
		})
	}
}

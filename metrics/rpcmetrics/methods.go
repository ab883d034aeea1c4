package rpcmetrics

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/skeinmq/skein/metrics/internal/collect"
	"github.com/skeinmq/skein/pattern/rpc"
)

// maxName bounds the bytes of a method's label.
const maxName = 200

// A methodTable finds each method's series, and bounds their number: a client may
// make up the names of methods, as a gateway does from its requests.
//
// Invariant: a map that has been stored in known is never changed, so calls read it
// with no lock.
type methodTable struct {
	vectors *vectors
	known   atomic.Pointer[map[methodKey]*methodSeries]
	adding  sync.Mutex
}

type methodKey struct {
	name string
	kind rpc.Kind
}

func newMethodTable(v *vectors) *methodTable {
	t := &methodTable{vectors: v}
	t.known.Store(&map[methodKey]*methodSeries{})
	return t
}

func (t *methodTable) find(name string, kind rpc.Kind) *methodSeries {
	if _, m := t.lookUp(name, kind); m != nil {
		return m
	}
	t.adding.Lock()
	defer t.adding.Unlock()
	key, m := t.lookUp(name, kind) // another call may have added it, or filled the table
	if m == nil {
		m = t.vectors.seriesOf(key.name, key.kind)
		known := maps.Clone(*t.known.Load())
		known[key] = m
		t.known.Store(&known)
	}
	return m
}

// lookUp returns the key that a method is counted under, and its series if it has any.
func (t *methodTable) lookUp(name string, kind rpc.Kind) (methodKey, *methodSeries) {
	known, key := *t.known.Load(), methodKey{name, kind}
	if m := known[key]; m != nil {
		return key, m
	}
	if len(known) >= collect.MaxLabels || len(name) > maxName {
		key.name = collect.Overflow
	}
	return key, known[key]
}

package backlog

import (
	"github.com/skeinmq/skein/jms/internal/schema"
)

const (
	// groupCacheBytes is about the most that each half of a groupCache holds.
	groupCacheBytes = 6 << 20
	// A cached group takes about groupBytes, plus entryBytes for each entry.
	groupBytes, entryBytes = 200, 8
)

// A groupCache has the lists of the message groups that were used lately, in all the backlogs
// of a Set. It has two halves. When the newer half is full, it replaces the older half.
type groupCache struct {
	newer, older map[groupID]*group
	bytes        int // how many have been added to newer
}

type groupID struct {
	backlog uint64
	name    schema.Group
}

// find returns a group, or nil.
func (c *groupCache) find(backlog uint64, name schema.Group) *group {
	id := groupID{backlog, name}
	if g := c.newer[id]; g != nil {
		return g
	}
	g := c.older[id]
	if g != nil {
		c.put(id, g)
	}
	return g
}

// add adds an empty group to the cache, and returns it.
func (c *groupCache) add(backlog uint64, name schema.Group) *group {
	g := new(group)
	c.put(groupID{backlog, name}, g)
	return g
}

func (c *groupCache) put(id groupID, g *group) {
	if c.newer == nil || c.bytes > groupCacheBytes {
		c.newer, c.older, c.bytes = map[groupID]*group{}, c.newer, 0
	}
	c.newer[id] = g
	c.bytes += groupBytes + entryBytes*(cap(g.Last)+cap(g.first))
}

// grew notes that a cached group has allocated room for more entries.
func (c *groupCache) grew(entries int) { c.bytes += entryBytes * entries }

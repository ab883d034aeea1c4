package backlog

import (
	"bytes"

	"github.com/skeinmq/skein/jms/internal/schema"
)

const (
	// These limit a skippedCache: its slots, its bytes, and the size of one message.
	skippedSlots, skippedBytes, maxSkippedSize = 4096, 4 << 20, 16 << 10
	// maxSkippedDepth is how far from the front of its group a cached message may be.
	maxSkippedDepth = 8
)

// A skippedCache has some of the messages that a scan has skipped, and that will soon be the
// first of their message groups. Reading a body while the scan is there costs a third as much
// as coming back for it. Each message maps to one slot, and a later message may evict it.
type skippedCache struct {
	slots []*skipped
	bytes int
}

type skipped struct {
	backlog uint64
	message Message
	body    []byte
}

// slot returns the slot that a message maps to. The slot may hold a different message.
func (c *skippedCache) slot(backlog uint64, p schema.Position) **skipped {
	return &c.slots[(backlog*1021+p.Seq())%skippedSlots]
}

// find returns a message, or nil.
func (c *skippedCache) find(backlog uint64, p schema.Position) *skipped {
	if c.bytes == 0 {
		return nil
	}
	if kept := *c.slot(backlog, p); kept != nil && kept.backlog == backlog && kept.message.Position == p {
		return kept
	}
	return nil
}

// take is find, but also removes the message from the cache.
func (c *skippedCache) take(backlog uint64, p schema.Position) *skipped {
	kept := c.find(backlog, p)
	if kept != nil {
		c.clear(c.slot(backlog, p))
	}
	return kept
}

func (c *skippedCache) clear(slot **skipped) {
	if *slot != nil {
		c.bytes -= len((*slot).body)
		*slot = nil
	}
}

// cacheSkipped puts the waiting message m in the cache, if m is small and there is room.
func (b *Backlog) cacheSkipped(m *Message) {
	c := &b.set.skipped
	if c.slots == nil {
		c.slots = make([]*skipped, skippedSlots)
	}
	slot := c.slot(b.id, m.Position)
	c.clear(slot)
	if m.Size <= maxSkippedSize && c.bytes+m.Size <= skippedBytes {
		*slot = &skipped{b.id, *m, bytes.Clone(b.body(m))}
		c.bytes += len((*slot).body)
	}
}

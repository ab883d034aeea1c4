package lastvalue

import "github.com/google/btree"

// deferredCost is the memory that a deferred entry may come to hold, besides two copies of its
// topic. Once the topic is deleted, only cursors keep its entry alive.
const deferredCost = 160

// A Cursor is what a publisher has yet to send to one subscriber, besides the messages in that
// subscriber's send queue. That is the snapshots that the subscriber has asked for, and the
// deferred entries: the topics that changed while the queue was full. A Cursor holds no
// values, so it costs the same however long the subscriber takes.
type Cursor struct {
	store *Store

	requests uint64                // how many subscriptions and cancellations have come
	asked    *btree.BTreeG[string] // prefixes whose snapshot is yet to begin
	snapshot *scan                 // the snapshot in progress, or nil

	deferred     []*Entry // in the order in which they first changed
	isDeferred   map[*Entry]struct{}
	deferredSize int

	mustWarn        bool // the subscriber has yet to be told that it is behind
	mustSync        bool // the subscriber is to be told when nothing is left to send
	preferSnapshots bool // calls of Fill alternate between snapshots and deferred entries
}

// NewCursor returns the cursor of a subscriber that has no prefix yet.
func NewCursor(store *Store) *Cursor {
	return &Cursor{store: store, asked: btree.NewOrderedG[string](degree)}
}

// Subscribe asks for a snapshot of prefix, from the start even if one is in progress.
func (c *Cursor) Subscribe(prefix string) {
	c.Unsubscribe(prefix)
	c.asked.ReplaceOrInsert(prefix)
	c.mustSync = true
}

// Unsubscribe gives up any snapshot of prefix.
func (c *Cursor) Unsubscribe(prefix string) {
	c.requests++
	c.asked.Delete(prefix)
	if c.snapshot != nil && c.snapshot.prefix == prefix {
		c.snapshot = nil
	}
}

// Deferred returns how many entries are deferred. While any entry is, every update must go to
// Defer.
func (c *Cursor) Deferred() int { return len(c.deferred) }

// Size returns the memory of the deferred entries.
func (c *Cursor) Size() int { return c.deferredSize }

// Defer notes an update that the subscriber has no room for. It reports whether this update
// replaces one that was already deferred.
func (c *Cursor) Defer(e *Entry) (replaced bool) {
	_, replaced = c.isDeferred[e]
	if replaced {
		return true
	}
	if len(c.deferred) == 0 {
		c.isDeferred, c.mustWarn, c.mustSync = make(map[*Entry]struct{}), true, true
	}
	c.isDeferred[e], c.deferred = struct{}{}, append(c.deferred, e)
	c.deferredSize += deferredCost + 2*len(e.topic)
	return false
}

// Pending reports whether Fill has anything to send.
func (c *Cursor) Pending() bool { return c.mustSync }

// Fill passes messages to put, until put returns false or no message is left. Each message is
// valid for as long as the result of [Entry.Wire] is.
func (c *Cursor) Fill(put func(wire []byte) (more bool)) {
	c.preferSnapshots = !c.preferSnapshots
	for more := true; more && c.Pending(); {
		snapshots := c.snapshot != nil || c.asked.Len() > 0
		switch {
		case c.mustWarn:
			c.mustWarn = false
			more = put(appendMessage(nil, stamp{kind: kindBehind}, "", nil))
		case len(c.deferred) > 0 && (!snapshots || !c.preferSnapshots):
			more = put(c.popDeferred().wire)
		case c.snapshot != nil:
			more = c.continueSnapshot(put)
		case snapshots:
			prefix, _ := c.asked.DeleteMin()
			c.snapshot = newScan(prefix)
			more = put(appendMessage(nil, stamp{kind: kindBegin, birth: c.store.births, version: c.requests}, prefix, nil))
		default:
			c.mustSync = false
			put(appendMessage(nil, stamp{kind: kindSynced}, "", nil))
		}
	}
}

func (c *Cursor) popDeferred() *Entry {
	e := c.deferred[0]
	c.deferred[0], c.deferred = nil, c.deferred[1:]
	delete(c.isDeferred, e)
	c.deferredSize -= deferredCost + 2*len(e.topic)
	if len(c.deferred) == 0 {
		c.deferred, c.isDeferred = nil, nil
	}
	return e
}

func (c *Cursor) continueSnapshot(put func(wire []byte) bool) (more bool) {
	for e := range c.store.entries.rest(c.snapshot) {
		if !put(e.wire) {
			return false
		}
	}
	prefix := c.snapshot.prefix
	c.snapshot = nil
	return put(appendMessage(nil, stamp{kind: kindEnd}, prefix, nil))
}

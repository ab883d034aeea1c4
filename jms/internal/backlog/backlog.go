package backlog

import (
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Backlog is the messages of one queue. Each message is in one of three places:
//
//   - ready, at a position in a band, which has the messages of one priority;
//   - delayed, in the schedule, until a certain time;
//   - set aside, until it is the first of its message group (see group.go).
type Backlog struct {
	set   *Set
	id    uint64
	state schema.State

	attempts map[schema.Position]attempts
	unsaved  []schema.Position // the messages whose attempts may have changed since the last commit

	held      map[schema.Position]hold
	heldBytes uint64

	heldBodyBytes uint64           // valid if state.Measured
	measuring     *measureProgress // nil unless a first measuring is under way

	// Nothing in the schedule is due before due, and no retried message arrived before
	// firstRetry. Zero means that there is no such entry.
	due, firstRetry wire.Millis
	// suspended says that ComeDue skips expired messages.
	suspended bool

	// OnFirst, if set, is called for each message that becomes the first of its message group
	// without changing its position.
	OnFirst func(schema.Position)
	// OnMove, if set, is called for each message that gets a new position within the backlog.
	// due is as for Add.
	OnMove func(from, to schema.Position, due wire.Millis)

	changed, deleted bool
}

// A Message is a message's record, together with its place in the backlog.
type Message struct {
	schema.Record
	Position schema.Position
	// Due is set while the message is delayed.
	Due wire.Millis
}

// Expired reports whether m's time to live is over.
func (m *Message) Expired(now wire.Millis) bool { return m.Expires != 0 && m.Expires <= now }

// resume initializes the fields that are not stored, after the state has been loaded.
func (b *Backlog) resume() {
	if b.state.Messages > 0 {
		b.due, b.firstRetry = 1, 1 // the first scan finds the true times
	}
	if b.state.ConsumerState == schema.HasConsumer {
		b.state.ConsumerState, b.state.RedeliveredBelow = schema.Crashed, b.state.Next
		b.markChanged()
	}
}

// Define stores the definition of b's queue.
func (b *Backlog) Define(def schema.Definition) {
	schema.SetObject(b.set.txn, b.key(schema.QueueKeys), &def)
}

// ID returns a number that no other backlog of the store has had. A purge changes it.
func (b *Backlog) ID() uint64 { return b.id }

// Len returns the number of messages, including those that are delayed, waiting or held.
func (b *Backlog) Len() uint64 { return b.state.Messages }

// Bytes returns the total size of the envelopes of all the messages.
func (b *Backlog) Bytes() uint64 { return b.state.Bytes }

// Delayed returns the number of delayed messages.
func (b *Backlog) Delayed() uint64 { return b.state.Delayed }

// Free returns the number of ready messages that are neither held nor waiting.
func (b *Backlog) Free() uint64 {
	return b.state.Messages - b.state.Delayed - b.state.Waiting - uint64(len(b.held))
}

// Next returns the sequence number that the next message will have.
func (b *Backlog) Next() uint64 { return b.state.Next }

// Predates reports whether m was already in b at the time then, when Next returned next.
//
// A message that is retried or delayed gets a new sequence number. So Predates goes by the
// number of m's body, which never changes, or else by m's time of arrival. It needs no state,
// and so works across a restart, but it is not exact: a message that was first stored in b,
// left, and came back after then also counts.
func (b *Backlog) Predates(m *Message, next uint64, then wire.Millis) bool {
	if !m.Inline && m.Body.Queue == b.id {
		return m.Body.Seq < next
	}
	return m.Position.Seq() < next || m.Arrived < then
}

// Add stores a new message at the end of a band. Unless due is zero, the message is delayed
// until then. Add fills in r's body and size. If r has a Group, the message joins that message
// group.
func (b *Backlog) Add(band int, r schema.Record, envelope []byte, due wire.Millis) schema.Position {
	r.Body, r.Size, r.Inline = schema.BodyID{Queue: b.id, Seq: b.state.Next}, len(envelope), false
	if r.HeadSize == 0 && b.measures() {
		r.HeadSize = headSize(envelope)
	}
	b.set.txn.Set(b.set.bodyKey(r.Body), envelope)
	return b.join(band, &r, due)
}

// Copy adds a new message with m's body to a band of the backlog to, as Add would.
func (b *Backlog) Copy(m *Message, to *Backlog, band int, r schema.Record, due wire.Millis) schema.Position {
	return to.Add(band, r, b.body(m), due)
}

// Remove deletes m and its body.
func (b *Backlog) Remove(m *Message) {
	b.unlink(m)
	b.set.deleteBody(&m.Record)
	b.advance(m)
}

// Move takes m from b, and adds it to the same band of the backlog to, which may be b itself. r
// is m's record with any changes, and due is as for Add. The body is not written again, unless
// m leaves its store or has a record of format 1.
//
// If m stays in b with the same Group, it stays the first of its message group. Otherwise it
// leaves that group, and joins the group in r, if any.
func (b *Backlog) Move(m *Message, to *Backlog, r schema.Record, due wire.Millis) schema.Position {
	return b.MoveToBand(m, to, m.Position.Band(), r, due)
}

// MoveToBand is Move to any band.
func (b *Backlog) MoveToBand(m *Message, to *Backlog, band int, r schema.Record, due wire.Millis) schema.Position {
	from, p := m.Position, b.move(m, to, band, r, due)
	if to == b && b.OnMove != nil {
		b.OnMove(from, p, due)
	}
	return p
}

func (b *Backlog) move(m *Message, to *Backlog, band int, r schema.Record, due wire.Millis) schema.Position {
	if m.Inline || b.set != to.set {
		p := to.Add(band, r, b.body(m), due)
		b.Remove(m)
		return p
	}
	if to.measures() {
		b.BodySize(m)
		r.HeadSize = m.HeadSize
	}
	b.unlink(m)
	if to == b && r.Group == m.Group {
		b.noteMoved(m)
		r.Behind = false
		return b.link(band, &r, due)
	}
	b.advance(m)
	return to.join(band, &r, due)
}

// link gives the record r the next position, and stores it. Its body must be stored already.
func (b *Backlog) link(band int, r *schema.Record, due wire.Millis) schema.Position {
	s := &b.state
	m := Message{Record: *r, Position: schema.Place(band, s.Next), Due: due}
	s.Next++
	b.write(&m)
	b.count(&m)
	return m.Position
}

// write stores every key of m except the key of its body.
func (b *Backlog) write(m *Message) {
	set := b.set
	set.value = m.Append(set.value[:0])
	set.txn.Set(set.recordKey(b.id, m), set.value)
	if m.Due != 0 {
		b.due = wire.Earliest(b.due, m.Due)
	} else if m.Expires != 0 && !m.Behind {
		b.scheduleExpiry(m)
	}
	if retried(m) {
		set.txn.Set(set.retryKey(b.id, m), nil)
		b.firstRetry = wire.Earliest(b.firstRetry, m.Arrived)
	}
}

func (b *Backlog) scheduleExpiry(m *Message) {
	b.set.txn.Set(b.set.scheduleKey(b.id, m.Expires, m.Position), nil)
	b.due = wire.Earliest(b.due, m.Expires)
}

// count adds m to the counters of the state.
func (b *Backlog) count(m *Message) {
	s := &b.state
	b.countSize(m.Size)
	if m.Due != 0 {
		s.Delayed++
		return
	}
	s.BodyBytes += b.measuredSize(m)
	band, seq := s.Band(m.Position.Band()), m.Position.Seq()
	if band.Count == 0 || seq < band.Head {
		band.Head = seq
	}
	band.Tail = max(band.Tail, seq+1)
	band.Count++
}

// unlink undoes link. It does not delete the body.
func (b *Backlog) unlink(m *Message) {
	if m.Due == 0 {
		b.state.BodyBytes -= b.measuredSize(m) // do this first: a record of format 1 holds the body to be measured
	}
	b.endHold(m.Position)
	b.set.skipped.take(b.id, m.Position)
	b.forgetAttempts(m.Position)
	b.set.erase(b.id, m)

	s := &b.state
	b.uncountSize(m.Size)
	if m.Due != 0 {
		s.Delayed--
		return
	}
	band := s.Band(m.Position.Band())
	band.Count--
	if band.Count == 0 {
		band.Head = band.Tail
	} else if band.Head == m.Position.Seq() {
		band.Head++
	}
}

func (b *Backlog) countSize(size int) {
	b.state.Messages++
	b.set.messages++
	b.state.Bytes += uint64(size)
	b.markChanged()
}

func (b *Backlog) uncountSize(size int) {
	b.state.Messages--
	b.set.messages--
	b.state.Bytes -= uint64(size)
	b.markChanged()
}

func (b *Backlog) markChanged() {
	if !b.changed {
		b.changed = true
		b.set.changed = append(b.set.changed, b)
	}
}

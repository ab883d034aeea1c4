package home

import (
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// add stores a new message. Unless due is zero, the message is delayed until then.
func (b *buffer) add(m *incoming, r schema.Record, due wire.Millis) {
	r = b.withExpiry(r)
	p := b.backlog.Add(b.bandOf(&m.message), r, m.envelope, due)
	b.counts.Enqueued++
	expired := r.Expires != 0 && r.Expires <= b.home.now
	b.arrived(p, b.expiresOnArrival(&r, due) || expired && m.amqp && due == 0 && !wire.IsOutbox(b.Name))
	if m.message.Persistent {
		b.storage.requireSync()
	}
}

// withExpiry returns the record of a new message with b's settings applied. A message with no
// expiry gets b's TimeToLive, and no message outlives b's MaxAge.
func (b *buffer) withExpiry(r schema.Record) schema.Record {
	if r.Expires == 0 && b.TimeToLive > 0 {
		r.Expires = r.Arrived + b.TimeToLive
	}
	if b.MaxAge != 0 {
		r.Expires = wire.Earliest(r.Expires, r.Arrived+max(0, b.MaxAge))
	}
	return r
}

func (b *buffer) remove(m *backlog.Message) {
	b.backlog.Remove(m)
	b.markDirty()
}

// requeue gives m the record r, and puts m at the end of its band. Unless due is zero, m is
// delayed until then.
func (b *buffer) requeue(m *backlog.Message, r schema.Record, due wire.Millis) {
	b.arrived(b.backlog.Move(m, b.backlog, r, due), b.expiresOnArrival(&r, due))
}

// transfer moves m to another buffer, where it is a new message with the record r.
func (b *buffer) transfer(m *backlog.Message, to *buffer, r schema.Record, due wire.Millis) {
	r = to.withExpiry(r)
	to.arrived(b.backlog.MoveToBand(m, to.backlog, to.bandOfStored(b, m), r, due), to.expiresOnArrival(&r, due))
	to.counts.Enqueued++
	b.markDirty()
}

// copyTo is transfer, but leaves m where it is.
func (b *buffer) copyTo(m *backlog.Message, to *buffer, r schema.Record, due wire.Millis) {
	r = to.withExpiry(r)
	to.arrived(b.backlog.Copy(m, to.backlog, to.bandOfStored(b, m), r, due), to.expiresOnArrival(&r, due))
	to.counts.Enqueued++
}

// canTransfer reports whether the disk has room for what transfer would add to it.
func (b *buffer) canTransfer(m *backlog.Message, to *buffer) bool {
	return to.storage == b.storage || to.storage.txn.Room().New >= int64(m.Size)
}

// freshRecord returns a record for m's body, as if m had just arrived.
func (h *Home) freshRecord(m *backlog.Message) schema.Record {
	return schema.Record{Arrived: h.now, Body: m.Body, Size: m.Size, HeadSize: m.HeadSize, Amendment: m.Amendment}
}

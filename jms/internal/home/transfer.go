package home

import (
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// add stores a new message, which is delayed unless due is zero.
func (b *buffer) add(m *incoming, r schema.Record, due wire.Millis) {
	r = b.withLife(r)
	p := b.backlog.Add(b.bandOf(&m.message), r, m.envelope, due)
	b.counts.Enqueued++
	expired := r.Expires != 0 && r.Expires <= b.home.now
	b.arrived(p, b.isFleeting(&r, due) || expired && m.amqp && due == 0 && !wire.IsOutbox(b.Name))
	if m.message.Persistent {
		b.storage.requireSync()
	}
}

// withLife gives b's TimeToLive to the record of a new message that has no expiry, and
// holds any to b's MaxAge.
func (b *buffer) withLife(r schema.Record) schema.Record {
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

// requeue puts m at the end of its band with the record r or, unless due is
// zero, delays it.
func (b *buffer) requeue(m *backlog.Message, r schema.Record, due wire.Millis) {
	b.arrived(b.backlog.Move(m, b.backlog, r, due), b.isFleeting(&r, due))
}

// transfer moves m to another buffer, where it is a new message with the record r.
func (b *buffer) transfer(m *backlog.Message, to *buffer, r schema.Record, due wire.Millis) {
	r = to.withLife(r)
	to.arrived(b.backlog.MoveToBand(m, to.backlog, to.bandOfStored(b, m), r, due), to.isFleeting(&r, due))
	to.counts.Enqueued++
	b.markDirty()
}

// copyTo is transfer, but leaves m where it is.
func (b *buffer) copyTo(m *backlog.Message, to *buffer, r schema.Record, due wire.Millis) {
	r = to.withLife(r)
	to.arrived(b.backlog.Copy(m, to.backlog, to.bandOfStored(b, m), r, due), to.isFleeting(&r, due))
	to.counts.Enqueued++
}

// canTransfer reports whether the disk has room for what transfer would add to it.
func (b *buffer) canTransfer(m *backlog.Message, to *buffer) bool {
	return to.storage == b.storage || to.storage.txn.Room().New >= int64(m.Size)
}

// renewed returns m's record as that of a message that has just arrived.
func (h *Home) renewed(m *backlog.Message) schema.Record {
	return schema.Record{Arrived: h.now, Body: m.Body, Size: m.Size, HeadSize: m.HeadSize, Amendment: m.Amendment}
}

package home

import (
	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// usualBand is the band of a message with the default priority. A queue that ignores priorities
// puts all its messages there, so that messages with the default priority keep their order when
// the setting changes.
const usualBand = 5

// bandOf returns the band in which m is stored as it enters b. The message stays in that band
// even if b's MaxPriority changes.
func (b *buffer) bandOf(m *codec.Message) int {
	switch {
	case b.MaxPriority == 0:
		return schema.Bands - 1 - m.Priority()
	case b.MaxPriority < 0:
		return usualBand
	}
	return max(b.MaxPriority, schema.Bands-1) - min(wire.PriorityOf(m), b.MaxPriority)
}

// bandOfStored is bandOf for a message that lies in another buffer. It reads the message's
// envelope only if one of the two buffers has a MaxPriority.
func (b *buffer) bandOfStored(in *buffer, m *backlog.Message) int {
	switch band := m.Position.Band(); {
	case b.MaxPriority < 0:
		return usualBand
	case b.MaxPriority == 0 && in.MaxPriority == 0 && band < schema.Bands:
		return band
	}
	decoded := in.backlog.Decode(m)
	return b.bandOf(&decoded)
}

package jms

import (
	"time"

	"github.com/skeinmq/skein/codec"
)

// A SendOption changes how one message is sent. The zero one changes nothing.
type SendOption struct{ apply func(*codec.Message) }

// NonPersistent has a message confirmed without waiting for the disk, so a crash
// of its home may lose it.
func NonPersistent() SendOption {
	return SendOption{func(m *codec.Message) { m.Persistent = false }}
}

// TimeToLive has a message expire if it has not been delivered within d. Zero
// means never.
func TimeToLive(d time.Duration) SendOption {
	return SendOption{func(m *codec.Message) {
		if m.Expiration = (time.Time{}); d != 0 {
			m.Expiration = time.Now().Add(d)
		}
	}}
}

// Delay keeps a message from consumers until d has passed.
func Delay(d time.Duration) SendOption {
	return SendOption{func(m *codec.Message) { m.DeliveryTime = time.Now().Add(d) }}
}

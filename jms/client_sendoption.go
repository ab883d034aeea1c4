package jms

import (
	"context"
	"time"

	"github.com/skeinmq/skein/codec"
)

// A SendOption changes how one message is sent. The zero one changes nothing.
type SendOption struct{ apply func(*draft) }

// A draft is a message whose send's options are being applied.
type draft struct {
	codec.Message
	user     string
	callback func(context.Context, Outcome)
	request  *codec.Message // that it answers
}

// NonPersistent has a message confirmed without waiting for the disk, so a crash
// of its home may lose it.
func NonPersistent() SendOption {
	return SendOption{func(m *draft) { m.Persistent = false }}
}

// TimeToLive has a message expire if it has not been delivered within d. Zero
// means never, unless its queue has a TimeToLive.
func TimeToLive(d time.Duration) SendOption {
	return SendOption{func(m *draft) {
		m.Expiration = (time.Time{})
		if d != 0 {
			m.Expiration = time.Now().Add(d)
		}
	}}
}

// Delay keeps a message from consumers until d has passed.
func Delay(d time.Duration) SendOption {
	return SendOption{func(m *draft) { m.DeliveryTime = time.Now().Add(d) }}
}

// AllowRepeat has a message stored even if its destination's DedupWindow has its ID.
// It is for a message that is moved back to where it has been. A received message that
// is sent to its own Destination or DeadOrigin has this option by itself.
func AllowRepeat() SendOption {
	return SendOption{func(m *draft) { m.Redelivered = true }}
}

// OnBehalfOf names the user, whom this program has authenticated, that a message is
// from. It has an effect only at a node with [Config.SetUserID], and another home takes
// that node's word only if it is among its [Config.Gateways].
func OnBehalfOf(user string) SendOption {
	return SendOption{func(m *draft) { m.user = user }}
}

package jms

import (
	"context"
	"time"

	"github.com/skeinmq/skein/codec"
)

// A SendOption changes how one message is sent. The zero SendOption changes nothing.
type SendOption struct{ apply func(*draft) }

// A draft is a message to which the options of a send are being applied.
type draft struct {
	codec.Message
	user     string
	callback func(context.Context, Outcome)
	request  *codec.Message // the request that the message answers, or nil
}

// NonPersistent lets the home confirm a message without waiting for the disk, so a crash of the
// home may lose the message.
func NonPersistent() SendOption {
	return SendOption{func(m *draft) { m.Persistent = false }}
}

// TimeToLive makes a message expire if it has not been delivered within d. Zero means never, unless
// its queue has a TimeToLive.
func TimeToLive(d time.Duration) SendOption {
	return SendOption{func(m *draft) {
		m.Expiration = time.Time{}
		if d != 0 {
			m.Expiration = time.Now().Add(d)
		}
	}}
}

// Delay keeps a message from consumers until d has passed.
func Delay(d time.Duration) SendOption {
	return SendOption{func(m *draft) { m.DeliveryTime = time.Now().Add(d) }}
}

// AllowRepeat makes the home store a message even if the destination's DedupWindow has the
// message's ID. It is for a message that is moved back to where it has been before. A received
// message that is sent to its own Destination or DeadOrigin gets this option automatically.
func AllowRepeat() SendOption {
	return SendOption{func(m *draft) { m.Redelivered = true }}
}

// OnBehalfOf names the user whom a message is from, and whom this program has authenticated. It has
// an effect only at a node with [Config.SetUserID]. Another home believes that node only if the
// node's user is among the home's [Config.Gateways].
func OnBehalfOf(user string) SendOption {
	return SendOption{func(m *draft) { m.user = user }}
}

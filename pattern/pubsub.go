package pattern

import (
	"context"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// Pub sends each message to the SUB and XSUB peers that have subscribed to a prefix of its
// first frame. By default a peer that falls behind misses messages, and does not delay the
// other peers. With Overflow set to [socket.Wait], Send waits for the slowest peer, and no
// peer misses a message.
//
// The peers' send queues share one copy of each message.
type Pub struct {
	base
	publisher
}

// NewPub returns a PUB socket.
func NewPub(cfg socket.Config) *Pub {
	p := engine.NewPublisher(engine.Pub, cfg)
	return &Pub{base{&p.Socket}, publisher{p}}
}

// XPub is a [Pub] that also receives its peers' subscriptions. Each comes as one frame: the
// byte 1 to subscribe or 0 to cancel, followed by the prefix. Keep receiving them. A peer
// whose receive queue is full is not read, so its later subscriptions wait.
type XPub struct {
	base
	publisher
	receiver
}

// NewXPub returns an XPUB socket.
func NewXPub(cfg socket.Config) *XPub {
	p := engine.NewPublisher(engine.XPub, cfg)
	return &XPub{base{&p.Socket}, publisher{p}, receiver{&p.Socket, bare}}
}

// Grant subscribes a peer to prefix. The peer is the Peer of a received Msg. Under
// [socket.ReportManual], Grant is the only way that a peer gets a subscription.
func (x *XPub) Grant(peer *socket.Peer, prefix string) error { return x.out.Grant(peer, prefix, true) }

// Revoke ends a peer's subscription to prefix.
func (x *XPub) Revoke(peer *socket.Peer, prefix string) error {
	return x.out.Grant(peer, prefix, false)
}

// publisher gives Pub and XPub their sending methods.
type publisher struct{ out *engine.Publisher }

// Send queues one message for each of its subscribers. The caller may reuse
// frames as soon as Send returns.
func (p publisher) Send(ctx context.Context, frames ...[]byte) error {
	return p.out.Send(ctx, &engine.Message{Frames: frames})
}

// TrySend is like Send, but returns [socket.ErrWouldBlock] in place of waiting.
func (p publisher) TrySend(frames ...[]byte) error {
	return p.out.Send(engine.NoWait, &engine.Message{Frames: frames})
}

const topicScheme = "topic:"

// SendMessage sends two frames: m's Destination without "topic:", for
// subscriptions to match, and m as an envelope.
func (p publisher) SendMessage(ctx context.Context, m *codec.Message) error {
	var topic string
	if m != nil {
		topic = strings.TrimPrefix(m.Destination, topicScheme)
	}
	return sendEnvelope(ctx, p.out, m, []byte(topic))
}

// WaitSubscriber waits until a message on topic would reach a peer. A message that is
// published while it has no subscriber is dropped.
func (p publisher) WaitSubscriber(ctx context.Context, topic string) error {
	return p.out.WaitSubscriber(ctx, topic)
}

// Sub receives from its PUB and XPUB peers the messages that it has subscribed to. It starts
// with no subscription, and sends all its subscriptions on each new connection.
//
// The methods that receive envelopes decode the frame that follows the topic. If the envelope
// has no Destination, they set it to that topic.
type Sub struct {
	base
	subscriber
}

// NewSub returns a SUB socket.
func NewSub(cfg socket.Config) *Sub {
	s := engine.NewSubscriber(engine.Sub, cfg)
	return &Sub{base{&s.Socket}, subscriber{receiver{&s.Socket, published}, s}}
}

// XSub is a [Sub] that can also send, so it can pass on the subscriptions that an [XPub]
// receives. It does not filter: it delivers whatever its publishers send.
type XSub struct {
	base
	subscriber
}

// NewXSub returns an XSUB socket.
func NewXSub(cfg socket.Config) *XSub {
	s := engine.NewSubscriber(engine.XSub, cfg)
	return &XSub{base{&s.Socket}, subscriber{receiver{&s.Socket, published}, s}}
}

// Send treats a message of one frame that starts with the byte 1 as Subscribe, and with the
// byte 0 as Unsubscribe. The rest of the frame is the prefix. Send queues any other message
// for every publisher.
func (x *XSub) Send(ctx context.Context, frames ...[]byte) error {
	return x.topics.Send(ctx, &engine.Message{Frames: frames})
}

// TrySend is like Send, but returns [socket.ErrWouldBlock] in place of waiting.
func (x *XSub) TrySend(frames ...[]byte) error {
	return x.topics.Send(engine.NoWait, &engine.Message{Frames: frames})
}

// SendMessage sends m to every publisher, as an envelope of one frame.
func (x *XSub) SendMessage(ctx context.Context, m *codec.Message) error {
	return sendEnvelope(ctx, x.topics, m)
}

// subscriber gives Sub and XSub their subscribing and receiving methods.
type subscriber struct {
	receiver
	topics *engine.Subscriber
}

// Subscribe asks for the messages whose first frame starts with prefix; "" asks for all.
// Subscriptions are counted: a prefix that was subscribed to twice needs two calls of
// Unsubscribe.
func (s subscriber) Subscribe(prefix string) error { return s.topics.Subscribe(prefix) }

// Unsubscribe takes back one Subscribe. It does nothing if there was none.
func (s subscriber) Unsubscribe(prefix string) error { return s.topics.Unsubscribe(prefix) }

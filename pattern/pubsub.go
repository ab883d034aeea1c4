package pattern

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// Pub sends each message to the SUB and XSUB peers that have subscribed to a
// prefix of its first frame. By default a peer that falls behind misses
// messages and holds up no other; with Overflow set to [socket.Wait], none is
// missed.
type Pub struct {
	base
	publisher
}

// NewPub returns a PUB socket.
func NewPub(cfg socket.Config) *Pub {
	p := engine.NewPublisher(engine.Pub, cfg)
	return &Pub{base{p.Socket}, publisher{p}}
}

// XPub is a [Pub] that also receives its peers' subscriptions, as one frame of
// the byte 1 and the prefix, or 0 to cancel. Keep receiving them: a peer whose
// queue is full is not read, and its later subscriptions wait.
type XPub struct {
	base
	publisher
	receiver
}

// NewXPub returns an XPUB socket.
func NewXPub(cfg socket.Config) *XPub {
	p := engine.NewPublisher(engine.XPub, cfg)
	return &XPub{base{p.Socket}, publisher{p}, receiver{p.Socket}}
}

// Grant subscribes a peer, as found in a received Msg, to prefix. Under
// [socket.ReportManual] it is the only way that a peer gets a subscription.
func (x *XPub) Grant(peer *socket.Peer, prefix string) error { return x.out.Grant(peer, prefix, true) }

// Revoke ends a peer's subscription to prefix.
func (x *XPub) Revoke(peer *socket.Peer, prefix string) error {
	return x.out.Grant(peer, prefix, false)
}

// publisher gives Pub and XPub their sending methods.
type publisher struct{ out *engine.Publisher }

// Send queues one message for each of its subscribers. The caller may reuse
// frames as soon as Send returns.
func (p publisher) Send(ctx context.Context, frames ...[]byte) error { return p.out.Send(ctx, frames) }

// TrySend is like Send, but returns [socket.ErrWouldBlock] in place of waiting.
func (p publisher) TrySend(frames ...[]byte) error { return p.out.Send(engine.NoWait, frames) }

const topicScheme = "topic:"

// SendMessage sends two frames: m's Destination without "topic:", for
// subscriptions to match, and m as an envelope.
func (p publisher) SendMessage(ctx context.Context, m *codec.Message) error {
	return withEncoded(m, func(envelope []byte) error {
		return p.Send(ctx, []byte(strings.TrimPrefix(m.Destination, topicScheme)), envelope)
	})
}

// WaitSubscriber waits until a message on topic would reach a peer. Whatever is
// published before that is dropped.
func (p publisher) WaitSubscriber(ctx context.Context, topic string) error {
	return p.out.WaitSubscriber(ctx, topic)
}

// Sub receives from its PUB and XPUB peers the messages that it has subscribed
// to. It starts with no subscription, and renews them all on each connection.
type Sub struct {
	base
	subscriber
}

// NewSub returns a SUB socket.
func NewSub(cfg socket.Config) *Sub {
	s := engine.NewSubscriber(engine.Sub, cfg)
	return &Sub{base{s.Socket}, subscriber{receiver{s.Socket}, s}}
}

// XSub is a [Sub] that can also send, and so can take its subscriptions from an
// [XPub]. It delivers whatever its publishers send.
type XSub struct {
	base
	subscriber
}

// NewXSub returns an XSUB socket.
func NewXSub(cfg socket.Config) *XSub {
	s := engine.NewSubscriber(engine.XSub, cfg)
	return &XSub{base{s.Socket}, subscriber{receiver{s.Socket}, s}}
}

// Send takes one frame of the byte 1 and a prefix as Subscribe, and of the byte
// 0 and a prefix as Unsubscribe. It queues any other message for every publisher.
func (x *XSub) Send(ctx context.Context, frames ...[]byte) error { return x.topics.Send(ctx, frames) }

// TrySend is like Send, but returns [socket.ErrWouldBlock] in place of waiting.
func (x *XSub) TrySend(frames ...[]byte) error { return x.topics.Send(engine.NoWait, frames) }

// SendMessage sends m to every publisher, as an envelope of one frame.
func (x *XSub) SendMessage(ctx context.Context, m *codec.Message) error {
	return withEncoded(m, func(envelope []byte) error { return x.Send(ctx, envelope) })
}

// subscriber gives Sub and XSub their subscribing and receiving methods.
type subscriber struct {
	receiver
	topics *engine.Subscriber
}

// Subscribe asks for the messages whose first frame starts with prefix; ""
// asks for all. Subscriptions are counted: two need two Unsubscribes.
func (s subscriber) Subscribe(prefix string) error { return s.topics.Subscribe(prefix) }

// Unsubscribe takes back one Subscribe. It does nothing if there was none.
func (s subscriber) Unsubscribe(prefix string) error { return s.topics.Unsubscribe(prefix) }

// RecvMessage waits for the next message, and decodes the envelope that follows
// its topic frame. An envelope with no Destination gets that topic as one. If
// there is no envelope, the error is an [*EnvelopeError].
func (s subscriber) RecvMessage(ctx context.Context) (*codec.Message, error) {
	return recvEnvelope(ctx, s.in.Recv, openPublished)
}

func openPublished(frames [][]byte) (*codec.Message, error) {
	if len(frames) != 2 {
		return openBare(frames)
	}
	m, err := codec.Unmarshal(frames[1])
	if topic := frames[0]; err == nil && m.Destination == "" && len(topic) > 0 && utf8.Valid(topic) {
		m.Destination = topicScheme + string(topic)
	}
	return m, err
}

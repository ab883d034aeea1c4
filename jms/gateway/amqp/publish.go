package amqp

import (
	"bytes"
	"errors"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxHeld bounds the bytes of a connection's unfinished messages and open transactions.
const maxHeld = 2 * jms.MaxMessageSize

// The values of content.expected, which is the frame that a channel needs next.
const (
	nothing = iota
	contentHeader
	contentBody
)

// content is the message that a channel is reading.
type content struct {
	expected   int
	method     protocol.BasicPublish
	properties []byte // its array is used again
	size       int
	body       []byte // so far, if it has several frames
}

// A returnable is what basic.return needs of a mandatory message.
type returnable struct {
	exchange, key    string
	properties, body []byte
}

func (ch *channel) beginContent(m *protocol.BasicPublish) error {
	if m.Immediate {
		return protocol.NotImplemented.Errorf("immediate=true")
	}
	ch.content.expected, ch.content.method = contentHeader, *m
	return nil
}

// handleContent takes a header frame or a body frame, and publishes the message after its last
// frame.
func (ch *channel) handleContent(f protocol.Frame) error {
	k := &ch.content
	var err error
	switch {
	case f.Type == protocol.FrameHeader && k.expected == contentHeader:
		err = ch.readHeader(f.Payload)
		if err == nil && k.size == 0 {
			err = ch.publish(nil)
		}
	case f.Type != protocol.FrameBody || k.expected != contentBody:
		return protocol.UnexpectedFrame.Errorf("a content frame of type %d is out of place on channel %d", f.Type, ch.number)
	case len(k.body)+len(f.Payload) > k.size:
		return protocol.FrameError.Errorf("the body is longer than the %d bytes that its header gave", k.size)
	case len(f.Payload) == k.size:
		err = ch.publish(f.Payload)
	default:
		k.body = append(k.body, f.Payload...)
		err = ch.conn.hold(len(f.Payload))
		if err == nil && len(k.body) == k.size {
			err = ch.publish(k.body)
		}
	}
	if err != nil {
		ch.resetContent()
		ch.conn.listener.dropped.Add(1)
	}
	return err
}

func (ch *channel) readHeader(payload []byte) error {
	size, properties, err := protocol.ParseContentHeader(payload)
	if err != nil {
		return err
	}
	if limit := ch.conn.listener.cfg.MaxMessageSize; size > uint64(limit) {
		return protocol.PreconditionFailed.Errorf("message size %d is larger than configured max size %d", size, limit)
	}
	k := &ch.content
	k.expected, k.size, k.properties = contentBody, int(size), append(k.properties, properties...)
	return ch.conn.hold(len(properties))
}

// resetContent readies the channel for its next method.
func (ch *channel) resetContent() {
	k := &ch.content
	ch.conn.held -= len(k.properties) + len(k.body)
	k.expected, k.properties, k.body = nothing, k.properties[:0], nil
	if cap(k.properties) > protocol.FrameMinSize {
		k.properties = nil
	}
}

// hold counts bytes that the connection keeps until the client sends more.
func (c *conn) hold(bytes int) error {
	c.held += bytes
	if c.held > maxHeld {
		return protocol.ResourceError.Errorf("a connection's unfinished messages and open transactions have at most %d bytes", maxHeld)
	}
	return nil
}

// publish sends the message that has been read, or adds it to the transaction.
func (ch *channel) publish(body []byte) error {
	defer ch.resetContent()
	c, k := ch.conn, &ch.content
	m := &c.message
	if ch.transaction != nil {
		m = new(codec.Message)
	}
	if k.body == nil && (k.method.Mandatory || ch.transaction != nil) {
		body = bytes.Clone(body) // the next read overwrites it
	}
	publication := envelope.Publication{
		Exchange: k.method.Exchange, Key: k.method.RoutingKey, Properties: k.properties, Body: body,
		User: c.login, ReplyQueue: ch.replyQueue,
	}
	if err := publication.Message(m); err != nil {
		return err
	}
	if k.method.Exchange == "" {
		if err := ch.addressCopies(m); err != nil {
			return err
		}
	}
	var mandatory *returnable
	if k.method.Mandatory {
		mandatory = &returnable{k.method.Exchange, k.method.RoutingKey, bytes.Clone(k.properties), body}
	}
	if ch.transaction != nil {
		return ch.holdPublish(m, mandatory, len(k.properties)+len(body))
	}
	return ch.sendNow(m, mandatory)
}

// addressCopies checks the queues that a message for the default exchange names in CC and BCC.
// If the message's own queue is missing, one of those queues becomes its destination.
func (ch *channel) addressCopies(m *codec.Message) error {
	s := ch.conn.session
	for _, name := range wire.KeysOf(m) {
		queue := wire.QueuePrefix + name
		if err := s.Allow(wire.MaySend, queue); err != nil {
			return ch.topology.Refusal(err, queue)
		}
		if !s.Reaches(m.Destination) {
			m.Destination = queue
		}
	}
	return nil
}

func (ch *channel) sendNow(m *codec.Message, mandatory *returnable) error {
	c, destination := ch.conn, m.Destination
	receipt, err := c.session.Send(c.ctx, m)
	*m = codec.Message{} // an idle connection keeps no body
	switch {
	case err == nil:
	case errors.Is(err, session.ErrHomeAway): // the client gets a nack
	case isUnroutable(err) && ch.content.method.Exchange == "":
	default:
		return ch.topology.Refusal(err, destination)
	}
	p := publication{channel: ch, receipt: receipt, err: err, destination: destination, mandatory: mandatory}
	if ch.confirming {
		ch.published++
		p.tag = ch.published
	}
	c.confirms.add(p)
	return nil
}

func (ch *channel) selectConfirms() error {
	if ch.transaction != nil {
		return protocol.PreconditionFailed.Errorf("cannot switch from tx to confirm mode")
	}
	ch.confirming = true
	return nil
}

// appendReturn gives back a mandatory message that no queue has taken.
func (ch *channel) appendReturn(frames []byte, r *returnable) []byte {
	if ch.closing.Load() {
		return frames
	}
	frames = protocol.AppendMethod(frames, ch.number, &protocol.BasicReturn{
		ReplyCode: uint16(protocol.NoRoute), ReplyText: protocol.NoRoute.String(), Exchange: r.exchange, RoutingKey: r.key,
	})
	return protocol.AppendContent(frames, ch.number, envelope.WithoutBCC(r.properties), r.body, ch.conn.maxFrame)
}

package amqp_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

// A diffChannel is what a client knows of its channel. The generator chooses by that.
type diffChannel struct {
	open, waiting bool
	answer        protocol.Method
	lastQueue     string

	confirming, inTransaction bool
	hasUncommitted            bool // a message
	published                 uint64
	unconfirmed               []uint64

	hasGlobalLimit        bool
	consumer, queue       string
	noAck, lastGetIsNoAck bool
	sources               []string // the queues that it has taken from
	held, heldAtCommit    []uint64 // delivery tags

	// content is the method whose header and body are arriving.
	content                   protocol.Method
	contentStream, properties string
	size                      uint64
	body                      []byte
}

// sent notes a request. One that is refused closes the channel, which forgets everything.
func (ch *diffChannel) sent(m protocol.Method) {
	switch m := m.(type) {
	case *protocol.ChannelOpen:
		*ch = diffChannel{open: true}
	case *protocol.ChannelClose:
		*ch = diffChannel{}
	case *protocol.QueueDeclare:
		ch.lastQueue = cmp.Or(strippedName(m.Queue), ch.lastQueue)
	case *protocol.ConfirmSelect:
		ch.confirming = true
	case *protocol.TxSelect:
		ch.inTransaction = true
	case *protocol.TxCommit:
		ch.heldAtCommit, ch.hasUncommitted = slices.Clone(ch.held), false
	case *protocol.TxRollback:
		ch.held, ch.hasUncommitted = slices.Clone(ch.heldAtCommit), false
	case *protocol.BasicPublish:
		ch.hasUncommitted = ch.inTransaction
		if ch.confirming {
			ch.published++
			ch.unconfirmed = append(ch.unconfirmed, ch.published)
		}
	case *protocol.BasicConsume:
		ch.consumer, ch.queue, ch.noAck = m.ConsumerTag, cmp.Or(m.Queue, ch.lastQueue), m.NoAck
		ch.sources = append(ch.sources, ch.queue)
	case *protocol.BasicQos:
		ch.hasGlobalLimit = m.Global && m.PrefetchCount > 0
	case *protocol.BasicCancel:
		if m.ConsumerTag == ch.consumer {
			ch.consumer = ""
		}
	case *protocol.BasicGet:
		ch.lastGetIsNoAck, ch.sources = m.NoAck, append(ch.sources, cmp.Or(m.Queue, ch.lastQueue))
	case *protocol.BasicAck:
		ch.held = withoutTags(ch.held, m.DeliveryTag, m.Multiple)
	case *protocol.BasicNack:
		ch.held = withoutTags(ch.held, m.DeliveryTag, m.Multiple)
	case *protocol.BasicReject:
		ch.held = withoutTags(ch.held, m.DeliveryTag, false)
	case *protocol.BasicRecover, *protocol.BasicRecoverAsync:
		ch.held, ch.heldAtCommit = nil, nil
	}
	if !ch.inTransaction {
		ch.heldAtCommit = slices.Clone(ch.held)
	}
}

func withoutTags(tags []uint64, tag uint64, multiple bool) []uint64 {
	return slices.DeleteFunc(tags, func(t uint64) bool { return t == tag || multiple && (t < tag || tag == 0) })
}

// received notes a method from the server, and records it unless it is an answer.
func (ch *diffChannel) received(m protocol.Method, record func(stream, event string)) {
	switch m := m.(type) {
	case *protocol.BasicDeliver:
		ch.content, ch.contentStream = m, "consumer"
		ch.hold(m.DeliveryTag, ch.noAck)
	case *protocol.BasicGetOk:
		ch.content, ch.contentStream, ch.waiting = m, "answer", false
		ch.hold(m.DeliveryTag, ch.lastGetIsNoAck)
	case *protocol.BasicReturn:
		ch.content, ch.contentStream = m, "publisher"
	case *protocol.BasicAck:
		ch.confirm("ack", m.DeliveryTag, m.Multiple, record)
	case *protocol.BasicNack:
		ch.confirm("nack", m.DeliveryTag, m.Multiple, record)
	case *protocol.BasicCancel:
		ch.consumer = ""
		record("consumer", describeMethod(m))
	default:
		if declared, ok := m.(*protocol.QueueDeclareOk); ok {
			ch.lastQueue = declared.Queue
		}
		if !ch.waiting {
			record("unasked", describeMethod(m))
		}
		ch.answer, ch.waiting = m, false
	}
}

func (ch *diffChannel) hold(tag uint64, noAck bool) {
	if !noAck {
		ch.held, ch.heldAtCommit = append(ch.held, tag), append(ch.heldAtCommit, tag)
	}
}

// confirm records each message by itself, since a server may confirm several at once.
func (ch *diffChannel) confirm(verdict string, tag uint64, multiple bool, record func(stream, event string)) {
	for _, t := range ch.unconfirmed {
		if multiple && t < tag {
			record("publisher", fmt.Sprint(verdict, " ", t))
		}
	}
	record("publisher", fmt.Sprint(verdict, " ", tag))
	ch.unconfirmed = withoutTags(ch.unconfirmed, tag, multiple)
}

// addContent takes a header or a body frame, and describes the message once it is whole.
func (ch *diffChannel) addContent(frameType uint8, payload []byte) (string, error) {
	switch {
	case ch.content == nil:
		return "", errors.New("it sent content with no method")
	case frameType == protocol.FrameHeader:
		size, properties, err := protocol.ParseContentHeader(payload)
		if err != nil {
			return "", err
		}
		ch.size, ch.properties, ch.body = size, describeProperties(properties), nil
	default:
		ch.body = append(ch.body, payload...)
	}
	if uint64(len(ch.body)) < ch.size {
		return "", nil
	}
	text := describeMethod(ch.content) + " " + describeBody(ch.body) + ch.properties
	ch.content = nil
	return text, nil
}

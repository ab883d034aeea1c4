package amqp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/topology"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A source is a queue, and how a client reads it.
type source struct {
	queue string
	noAck bool
	// counts says that a redelivery has the header x-delivery-count, as it does from a quorum
	// queue.
	counts bool
	// keepsDeadLetters says that the queue does not drop its dead letters.
	keepsDeadLetters bool
}

func newSource(queue string, def *wire.Queue, noAck bool) source {
	return source{queue: queue, noAck: noAck, counts: topology.IsQuorum(def), keepsDeadLetters: !def.DropDeadLetters}
}

// mayBury reports whether dead-lettering m would keep m, and move it somewhere else.
func (s *source) mayBury(m *codec.Message) bool { return s.keepsDeadLetters && m.DeadReason == "" }

// render appends m's properties, and returns its body. An error says that AMQP cannot carry m.
func (s *source) render(dst []byte, m *codec.Message) (properties, body []byte, _ error) {
	properties, body, err := envelope.AppendProperties(dst, m, s.counts)
	// Many clients accept a header frame of any size. So a message that cannot be
	// dead-lettered is sent with its oversized frame, and does not hold up its queue.
	if len(properties) > maxFrame && s.mayBury(m) {
		err = fmt.Errorf("its headers take %d bytes, and a frame has at most %d", len(properties), maxFrame)
	}
	return properties, body, err
}

// A delivery has the fields that basic.deliver and basic.get-ok share.
type delivery struct {
	tag           uint64
	redelivered   bool
	exchange, key string
}

// deliver writes messages, each after the method that announce appends, and returns how many
// it wrote. The ledger then holds them, unless they need no acknowledgement.
//
// A message that AMQP cannot carry is dead-lettered. If that would lose the message, it goes
// back to its queue together with the messages behind it, and the error is a *protocol.Error.
func (ch *channel) deliver(from *source, batch []session.Delivery, announce func([]byte, *delivery) []byte) (written int, _ error) {
	c := ch.conn
	var acks, unsent []uint64
	var unfit []session.Settlement
	var stop error
	broken := c.out.write(func(frames []byte) []byte {
		var properties, body []byte
		var next delivery
		for _, d := range batch {
			if stop == nil && ch.closing.Load() {
				stop = net.ErrClosed
			}
			var err error
			if stop == nil {
				properties, body, err = from.render(properties[:0], d.Message)
			}
			if err != nil && !from.mayBury(d.Message) {
				stop = protocol.PreconditionFailed.Errorf("the next message of queue '%s' does not fit AMQP: %v", envelope.Name(from.queue), err)
			}
			switch {
			case stop != nil:
				unsent = append(unsent, d.Number)
				continue
			case err != nil:
				unfit = append(unfit, session.Settlement{Kind: wire.Bury, Reason: "AMQP: " + err.Error(), Numbers: []uint64{d.Number}})
				continue
			case from.noAck:
				next.tag, acks = ch.ledger.issue(0), append(acks, d.Number)
			default:
				next.tag = ch.ledger.issue(d.Number)
			}
			next.redelivered = d.Redelivered
			next.exchange, next.key = envelope.Route(d.Message)
			frames = protocol.AppendContent(announce(frames, &next), ch.number, properties, body, c.maxFrame)
			written++
		}
		return frames
	})
	if broken != nil {
		acks, unsent, stop = nil, append(acks, unsent...), net.ErrClosed
	}
	for _, s := range unfit {
		c.warn("a message cannot go to an AMQP client", errors.New(s.Reason))
		c.session.Settle(s)
	}
	if len(acks) > 0 {
		c.session.Settle(session.Settlement{Kind: wire.Ack, Numbers: acks})
	}
	if len(unsent) > 0 {
		c.session.Settle(session.Settlement{Kind: wire.Return, Numbers: unsent})
	}
	return written, stop
}

// get answers basic.get.
func (ch *channel) get(ctx context.Context, m *protocol.BasicGet) error {
	queue, err := ch.topology.Queue(m.Queue)
	if err != nil {
		return err
	}
	for {
		got, err := ch.conn.session.Get(ctx, queue)
		if err != nil {
			return ch.topology.Refusal(err, queue)
		}
		if got.Message == nil {
			ch.send(&protocol.BasicGetEmpty{})
			return nil
		}
		from := newSource(queue, &got.Queue, m.NoAck)
		written, err := ch.deliver(&from, []session.Delivery{got.Delivery}, func(frames []byte, d *delivery) []byte {
			return protocol.AppendMethod(frames, ch.number, &protocol.BasicGetOk{
				DeliveryTag: d.tag, Redelivered: d.redelivered, Exchange: d.exchange, RoutingKey: d.key, MessageCount: uint32(min(got.Left, math.MaxUint32)),
			})
		})
		if errors.Is(err, net.ErrClosed) { // there is nobody to tell
			return nil
		}
		if err != nil || written > 0 {
			return err
		}
	}
}

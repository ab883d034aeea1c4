package amqp

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"math"
	"net"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// replyBytes bounds the direct replies that wait for one channel. Further replies are dropped,
// so that a requester that does not read cannot block a server.
const replyBytes = 16 << 20

// A consumer writes a queue's messages to the client.
type consumer struct {
	source
	channel *channel
	tag     string
	from    session.Consumer
	replies bool // it is the channel's consumer of direct replies

	cancel  context.CancelFunc
	stopped chan struct{}
}

func (ch *channel) setQos(m *protocol.BasicQos) error {
	switch limit := int(m.PrefetchCount); {
	case m.PrefetchSize != 0:
		return protocol.NotImplemented.Errorf("prefetch_size!=0 (%d)", m.PrefetchSize)
	case m.Global:
		ch.window.SetLimit(limit)
	default:
		ch.prefetch = limit
		ch.window.SetLimit(0) // RabbitMQ lifts the limit of the channel too
	}
	return nil
}

func (ch *channel) consume(ctx context.Context, m *protocol.BasicConsume) error {
	c := ch.conn
	k := &consumer{channel: ch, tag: m.ConsumerTag, replies: m.Queue == envelope.ReplyTo, stopped: make(chan struct{})}
	if k.tag == "" {
		k.tag = "amq.ctag-" + rand.Text()[:22]
	}
	cfg, err := ch.consumerConfig(m)
	switch {
	case err != nil:
		return err
	case ch.consumer(k.tag) != nil:
		return protocol.NotAllowed.Errorf("attempt to reuse consumer tag '%s'", k.tag)
	case k.replies:
		k.queue, err = ch.openReplyQueue(m)
	default:
		k.queue, err = ch.topology.Queue(m.Queue)
	}
	if err != nil {
		return err
	}
	if k.from, err = c.session.Consume(ctx, k.queue, cfg); err != nil {
		k.deleteReplyQueue()
		if errors.Is(err, jms.ErrFull) {
			return protocol.ResourceError.Errorf("%v", err)
		}
		return ch.topology.Refusal(err, k.queue)
	}
	def := k.from.Queue()
	k.source = newSource(k.queue, &def, m.NoAck)
	if k.replies {
		ch.replyQueue = envelope.Name(k.queue)
	}
	if !m.NoWait {
		ch.send(&protocol.BasicConsumeOk{ConsumerTag: k.tag})
	}
	k.start()
	return nil
}

func (ch *channel) consumerConfig(m *protocol.BasicConsume) (session.ConsumerConfig, error) {
	cfg := session.ConsumerConfig{Exclusive: m.Exclusive}
	if !m.NoAck {
		cfg.Window, cfg.Shared = ch.prefetch, ch.window
	}
	for _, argument := range m.Arguments {
		switch {
		case argument.Name == "x-priority":
			priority, isInt := argument.Value.AsInt()
			if !isInt {
				return cfg, protocol.PreconditionFailed.Errorf("invalid arg 'x-priority' for queue '%s': {unacceptable_type,%s}", m.Queue, argument.Value.TypeName())
			}
			cfg.Priority = int(max(math.MinInt32, min(priority, math.MaxInt32)))
		case strings.HasPrefix(argument.Name, "x-stream-"):
			return cfg, protocol.PreconditionFailed.Errorf("invalid arg '%s' for queue '%s': a node has no streams", argument.Name, m.Queue)
		}
	}
	return cfg, nil
}

// openReplyQueue makes the queue in which the channel's direct replies arrive.
func (ch *channel) openReplyQueue(m *protocol.BasicConsume) (string, error) {
	switch {
	case !m.NoAck:
		return "", protocol.PreconditionFailed.Errorf("reply consumer cannot acknowledge")
	case ch.replyQueue != "":
		return "", protocol.PreconditionFailed.Errorf("reply consumer already set")
	}
	return ch.conn.session.Temporary(wire.QueuePrefix, wire.Queue{MaxBytes: replyBytes, DropWhenFull: true, DropDeadLetters: true, MaxPriority: -1})
}

func (ch *channel) consumer(tag string) *consumer {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return ch.consumers[tag]
}

func (ch *channel) allConsumers() []*consumer {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return slices.Collect(maps.Values(ch.consumers))
}

// cancel ends a consumer, if there is one with that tag. The client keeps its deliveries.
func (ch *channel) cancel(tag string) {
	if k := ch.consumer(tag); k != nil {
		stopAll(k)
		k.leaveQueue()
		k.leaveChannel()
		if k.replies {
			ch.replyQueue = ""
		}
	}
}

func (k *consumer) start() {
	ch, c := k.channel, k.channel.conn
	ch.mu.Lock()
	ch.consumers[k.tag] = k
	ch.mu.Unlock()
	var ctx context.Context
	ctx, k.cancel = context.WithCancel(c.ctx)
	c.running.Go(func() {
		defer close(k.stopped)
		defer k.cancel()
		k.end(ctx, k.run(ctx))
	})
}

// stopAll returns once the consumers have stopped writing. Each is still attached to its queue
// and listed in its channel, unless it had ended by itself.
func stopAll(consumers ...*consumer) {
	for _, k := range consumers {
		k.cancel()
	}
	for _, k := range consumers {
		<-k.stopped
	}
}

func (k *consumer) run(ctx context.Context) error {
	ch := k.channel
	method := func(frames []byte, d *delivery) []byte {
		return protocol.AppendMethod(frames, ch.number, &protocol.BasicDeliver{
			ConsumerTag: k.tag, DeliveryTag: d.tag, Redelivered: d.redelivered, Exchange: d.exchange, RoutingKey: d.key,
		})
	}
	var batch []session.Delivery
	for {
		var err error
		if batch, err = k.from.Receive(ctx, batch[:0]); err != nil {
			return err
		}
		_, err = ch.deliver(&k.source, batch, method)
		clear(batch)
		if err != nil {
			return err
		}
	}
}

// leaveQueue returns once k's homes know that it has ended. It may be called again.
func (k *consumer) leaveQueue() {
	k.from.Cancel()
	k.deleteReplyQueue()
}

func (k *consumer) deleteReplyQueue() {
	if c := k.channel.conn; k.replies {
		_, _ = c.session.Delete(c.ctx, k.queue, wire.Terms{}) // or else it ends with the session
	}
}

func (k *consumer) leaveChannel() {
	k.channel.mu.Lock()
	defer k.channel.mu.Unlock()
	delete(k.channel.consumers, k.tag)
}

// end is called when run has returned. If k was stopped, or its channel is closing, the
// reading goroutine cleans up. Otherwise k's queue has gone, and end tells the client so.
func (k *consumer) end(ctx context.Context, cause error) {
	ch, c := k.channel, k.channel.conn
	if ctx.Err() != nil || errors.Is(cause, net.ErrClosed) {
		return
	}
	if _, unfit := errors.AsType[*protocol.Error](cause); unfit {
		ch.fail(faultOf(cause, nil))
		return
	}
	k.leaveQueue()
	// Free the tag and send the notice in one write, so that the client cannot mistake the
	// notice for one about a new consumer with the same tag.
	_ = c.out.write(func(frames []byte) []byte { // if this fails, so does the next read
		k.leaveChannel()
		if !c.wantsCancels {
			return frames
		}
		return ch.appendMethod(frames, &protocol.BasicCancel{ConsumerTag: k.tag, NoWait: true})
	})
}

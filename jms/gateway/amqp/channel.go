package amqp

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/topology"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A channel is one AMQP channel of a connection. Unless its comment says otherwise, each field
// belongs to the connection's reading goroutine.
type channel struct {
	conn     *conn
	number   uint16
	topology topology.Channel
	// closing says that the client has been sent channel.close or close-ok, and must get
	// nothing more on this channel. It changes only during a write.
	closing  atomic.Bool
	released bool

	content     content
	confirming  bool
	published   uint64       // counts the messages since confirm.select
	transaction *transaction // nil unless tx.select has come
	run         ackRun       // it belongs to the goroutine of the confirms

	prefetch   int            // for each consumer from now on
	window     session.Window // for all the channel's consumers together
	replyQueue string         // by its AMQP name, while it has a consumer of direct replies
	ledger     ledger
	// mu guards consumers, because a consumer removes itself when its queue is deleted.
	mu        sync.Mutex
	consumers map[string]*consumer
}

// openChannel acts on a frame for a channel that is not open.
func (c *conn) openChannel(number uint16, m protocol.Method) error {
	switch m.(type) {
	case *protocol.ChannelOpen:
	case *protocol.ChannelCloseOk: // both sides closed it at once
		return nil
	default:
		return protocol.ChannelError.Errorf("expected 'channel.open'")
	}
	if number > c.maxChannel {
		return protocol.NotAllowed.Errorf("channel number (%d) is above the negotiated channel_max (%d)", number, c.maxChannel)
	}
	ch := &channel{
		conn: c, number: number, window: c.session.NewWindow(), consumers: map[string]*consumer{},
		topology: topology.Channel{Session: c.session, Logger: c.raw.Server.Logger, VirtualHost: c.virtualHost, Unreplicated: &c.listener.unreplicated},
	}
	c.channels[number] = ch
	c.listener.channels.Add(1)
	ch.send(&protocol.ChannelOpenOk{})
	return nil
}

// remove forgets a channel that has been released.
func (c *conn) remove(ch *channel) {
	ch.resetContent()
	if ch.transaction != nil {
		ch.takeTransaction()
	}
	delete(c.channels, ch.number)
	c.listener.channels.Add(-1)
}

// handleFrame acts on f. The method m is nil if f is a content frame.
func (ch *channel) handleFrame(f protocol.Frame, m protocol.Method) {
	if ch.closing.Load() {
		ch.handleLate(m)
		return
	}
	var err error
	switch {
	case m == nil:
		m, err = &ch.content.method, ch.handleContent(f)
	case ch.content.expected != nothing:
		err = protocol.UnexpectedFrame.Errorf("expected the content of basic.publish, and got %s", m.Name())
	default:
		err = ch.handle(m)
	}
	if err == nil {
		return
	}
	ch.conn.confirms.catchUp()
	refusal := faultOf(err, m)
	if !refusal.Code.ClosesConnection() {
		ch.release() // so that its messages are back in their queues before the client sees the error
	}
	ch.fail(refusal)
}

// handleLate deals with a frame that the client sent before it saw channel.close. It ignores
// most of them.
func (ch *channel) handleLate(m protocol.Method) {
	ch.release()
	switch m.(type) {
	case *protocol.ChannelCloseOk:
		ch.conn.remove(ch)
	case *protocol.ChannelClose:
		_ = ch.conn.out.write(func(frames []byte) []byte { // if this fails, so does the next read
			return protocol.AppendMethod(frames, ch.number, &protocol.ChannelCloseOk{})
		})
	case *protocol.ChannelOpen: // it has taken the close-ok for its own close as the end
		ch.conn.remove(ch)
		_ = ch.conn.openChannel(ch.number, m) // that number was allowed before
	case *protocol.BasicPublish:
		ch.conn.listener.dropped.Add(1)
	}
}

// handle acts on a method. Publishing and settling are done at once. Every other method first
// waits for the outcomes of the messages that came before it.
func (ch *channel) handle(m protocol.Method) error {
	switch m := m.(type) {
	case *protocol.BasicPublish:
		return ch.beginContent(m)
	case *protocol.BasicAck:
		return ch.settle(wire.Ack, m.DeliveryTag, m.Multiple)
	case *protocol.BasicNack:
		return ch.settle(rejection(m.Requeue), m.DeliveryTag, m.Multiple)
	case *protocol.BasicReject:
		return ch.settle(rejection(m.Requeue), m.DeliveryTag, false)
	case *protocol.BasicCancelOk:
		return nil
	}
	ch.conn.confirms.catchUp()
	if ch.closing.Load() { // one of those messages has been refused
		ch.handleLate(m)
		return nil
	}
	ctx, cancel := context.WithTimeout(ch.conn.ctx, session.HomeWait)
	defer cancel()
	answer, err := ch.answer(ctx, m)
	if err == nil && answer != nil {
		ch.send(answer)
	}
	return err
}

// answer acts on a method, and returns the answer to send. That is nil if the method has no
// answer, or if the answer has been sent already.
func (ch *channel) answer(ctx context.Context, m protocol.Method) (protocol.Method, error) {
	switch m := m.(type) {
	case *protocol.BasicQos:
		return &protocol.BasicQosOk{}, ch.setQos(m)
	case *protocol.BasicConsume:
		return nil, ch.consume(ctx, m)
	case *protocol.BasicCancel:
		ch.cancel(m.ConsumerTag)
		return unless(m.NoWait, &protocol.BasicCancelOk{ConsumerTag: m.ConsumerTag}), nil
	case *protocol.BasicGet:
		return nil, ch.get(ctx, m)
	case *protocol.BasicRecover:
		return &protocol.BasicRecoverOk{}, ch.recover(m.Requeue)
	case *protocol.BasicRecoverAsync:
		return nil, ch.recover(m.Requeue)
	case *protocol.ConfirmSelect:
		return unless(m.NoWait, &protocol.ConfirmSelectOk{}), ch.selectConfirms()
	case *protocol.TxSelect:
		return &protocol.TxSelectOk{}, ch.selectTransactions()
	case *protocol.TxCommit:
		return &protocol.TxCommitOk{}, ch.commit()
	case *protocol.TxRollback:
		return &protocol.TxRollbackOk{}, ch.rollback()
	case *protocol.ChannelFlow:
		if !m.Active {
			return nil, protocol.NotImplemented.Errorf("active=false")
		}
		return &protocol.ChannelFlowOk{Active: true}, nil
	case *protocol.ChannelOpen:
		return nil, protocol.ChannelError.Errorf("second 'channel.open' seen")
	case *protocol.ChannelClose:
		ch.close(m)
		return nil, nil
	case *protocol.AccessRequest: // of AMQP 0-8, which some clients still send
		return &protocol.AccessRequestOk{Ticket: 1}, nil
	}
	return ch.topology.Handle(ctx, m)
}

func unless(noWait bool, answer protocol.Method) protocol.Method {
	if noWait {
		return nil
	}
	return answer
}

// send writes a method, unless the channel is closing.
func (ch *channel) send(m protocol.Method) {
	_ = ch.conn.out.write(func(frames []byte) []byte { return ch.appendMethod(frames, m) }) // if this fails, so does the next read
}

// appendMethod is send for a write that is under way.
func (ch *channel) appendMethod(frames []byte, m protocol.Method) []byte {
	if ch.closing.Load() {
		return frames
	}
	return protocol.AppendMethod(frames, ch.number, m)
}

// sendLast writes the method that closes the channel. It reports false, and writes nothing, if
// the channel was closing already.
func (ch *channel) sendLast(m protocol.Method) (first bool) {
	_ = ch.conn.out.write(func(frames []byte) []byte { // if this fails, so does the next read
		frames = ch.appendMethod(frames, m)
		first = !ch.closing.Swap(true)
		return frames
	})
	return first
}

// close answers the client's channel.close.
func (ch *channel) close(m *protocol.ChannelClose) {
	ch.release()
	if ch.sendLast(&protocol.ChannelCloseOk{}) {
		ch.conn.remove(ch)
	} else {
		ch.handleLate(m)
	}
}

// fail closes the channel with an error, or the connection if the error's code says so.
// Any goroutine may call it.
func (ch *channel) fail(f fault) {
	c := ch.conn
	if f.Code.ClosesConnection() {
		c.fail(f)
	} else if ch.sendLast(&protocol.ChannelClose{ReplyCode: uint16(f.Code), ReplyText: f.Text, ClassID: f.class, MethodID: f.method}) {
		c.raw.Server.Errors.Add(1)
		c.warn("an AMQP channel was closed with an error", f.Error)
	}
}

// release ends the channel's consumers, and puts back what the client has not settled.
func (ch *channel) release() {
	if !ch.released {
		ch.released = true
		ch.conn.release(wire.Recover, ch)
	}
}

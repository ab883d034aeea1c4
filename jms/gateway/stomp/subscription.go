package stomp

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A subscription writes a consumer's messages to its client.
type subscription struct {
	conn           *conn
	id, path, mode string
	durable        durableName
	window         int
	consumer       session.Consumer
	// unordered says that the queue does not keep message groups in order. In a queue that
	// does, an acknowledgement that a crash had undone would break the order.
	unordered bool

	stop    context.CancelFunc
	running sync.WaitGroup
	// unwritten has the numbers of the deliveries that came while the subscription was
	// stopping.
	unwritten []uint64

	// unacked is in order of number. The connection's ledger keeps it.
	unacked []*unacked
	// claimed counts the messages that open transactions have settled.
	claimed atomic.Int64
}

func (s *subscription) start() {
	var ctx context.Context
	ctx, s.stop = context.WithCancel(s.conn.ctx)
	s.running.Go(func() {
		if err := s.run(ctx); ctx.Err() == nil {
			s.conn.fail(err)
		}
	})
}

func (s *subscription) run(ctx context.Context) (err error) {
	var batch []session.Delivery
	for err == nil {
		batch, err = s.consumer.Receive(ctx, batch[:0])
		for _, d := range batch {
			s.deliver(ctx, d)
		}
		clear(batch)
	}
	return err
}

// deliver writes d to the client. It settles d itself, unless the client is to settle it.
func (s *subscription) deliver(ctx context.Context, d session.Delivery) {
	c := s.conn
	settle := func(kind wire.Kind, reason string) {
		c.session.Settle(session.Settlement{Kind: kind, Reason: reason, Numbers: []uint64{d.Number}})
	}
	u, behindOthers := c.ledger.issue(s, d)
	data, err := s.encode(d.Message, s.messageID(u, behindOthers), u.ackID)
	switch {
	case ctx.Err() != nil:
		s.unwritten = append(s.unwritten, d.Number)
	case err != nil:
		c.listener.cfg.Logger.Warn("a message cannot go to a STOMP client", "id", d.ID, "cause", err)
		if d.DeadReason == "" {
			settle(wire.Bury, "STOMP: "+err.Error())
		} else { // a dead letter would come straight back, so it is delayed and keeps its reason
			settle(wire.Reject, "rejected")
		}
	case s.mode != ackAuto:
		c.ledger.add(u)
		if c.write(data) != nil {
			s.stop()
		}
	case c.write(data) != nil:
		s.stop()
		s.unwritten = append(s.unwritten, d.Number)
	default:
		settle(wire.Ack, "")
	}
}

// messageID returns u's message-id header. Before STOMP 1.2 a client acknowledges with that
// header, and the bare id of a redelivered message covers no earlier message (see
// ledger.find). If the id would have to cover earlier messages, the ack id is appended to it.
func (s *subscription) messageID(u *unacked, behindOthers bool) string {
	if s.conn.Version < frame.V12 && s.mode == ackCumulative && u.redelivered && behindOthers {
		return u.id + "@" + u.ackID
	}
	return u.id
}

func (s *subscription) encode(m *codec.Message, messageID, ackID string) ([]byte, error) {
	body, err := mapping.BodyOf(m)
	if err != nil {
		return nil, err
	}
	path := mapping.Path(m.Destination)
	if isTemporary(s.path) {
		path = s.path
	}
	f := frame.New("MESSAGE", "destination", path, "message-id", messageID, "subscription", s.id,
		"content-length", strconv.Itoa(len(body.Data)), "JMSXDeliveryCount", strconv.Itoa(m.DeliveryCount))
	if s.mode != ackAuto {
		f.Add("ack", ackID)
	}
	if m.Redelivered {
		f.Add("redelivered", "true")
	}
	// A client that copied the id to a reply would give two messages the same.
	headers := slices.DeleteFunc(mapping.Headers(m, &body), func(h mapping.Header) bool { return h.Name == mapping.ID })
	f.Headers, f.Body = append(f.Headers, headers...), body.Data
	return f.Encode(s.conn.Version)
}

// addClaimed changes the count of claimed messages, and returns the new count. Claimed
// messages are unsettled until the commit, but take no room in the window, so that a
// transaction may be larger than the window.
func (s *subscription) addClaimed(count int) int {
	claimed := int(s.claimed.Add(int64(count)))
	s.consumer.SetLimit(s.window + claimed)
	return claimed
}

// close ends the deliveries. The unsettled messages go back to their queue, before another
// consumer can take this one's place. Open transactions keep the messages that they have
// claimed.
//
// Most of a client's window is only in a buffer, so those messages do not use up a delivery.
// But if the client did not leave in good order, the oldest message may be the cause, and its
// delivery counts.
func (s *subscription) close(orderly bool) {
	c := s.conn
	s.stop()
	s.running.Wait()
	untried := numbers(c.ledger.takeAll(s))
	if !orderly && len(untried) > 0 {
		c.session.Settle(session.Settlement{Kind: wire.Recover, Reason: "its consumer went away", Numbers: untried[:1]})
		untried = untried[1:]
	}
	c.session.Settle(session.Settlement{Kind: wire.Return, Numbers: append(untried, s.unwritten...)})
	s.consumer.Cancel()
	c.listener.subscribers.remove(s)
}

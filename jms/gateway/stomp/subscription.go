package stomp

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
)

// A subscription writes a consumer's messages to its client.
type subscription struct {
	conn           *conn
	id, path, mode string
	durable        durableName
	window         int
	consumer       *jms.Consumer

	stop    context.CancelFunc
	running sync.WaitGroup
	resumed chan struct{}
	closed  bool // it belongs to the goroutine that reads

	// The connection's ledger keeps the rest.
	unacked []*unacked // in order of number
	// claims counts the messages that open transactions have settled, for which the
	// consumer outlasts a close.
	claims int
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

func (s *subscription) run(ctx context.Context) error {
	if s.mode == ackAuto { // each is acknowledged once it has been written
		return s.consumer.Listen(ctx, s.deliver)
	}
	for {
		room, err := s.awaitRoom(ctx)
		if err != nil {
			return err
		}
		// A message fetched beyond the window would come before an urgent one that
		// is sent later, and be kept from clients that are idle.
		const none = -1
		s.consumer.SetPrefetch(cmp.Or(room-1, none))
		d, err := s.consumer.Receive(ctx)
		if err != nil {
			return err
		}
		_ = s.deliver(ctx, d) // one that is not settled comes again
	}
}

// awaitRoom waits until the window has room, and returns for how many messages.
func (s *subscription) awaitRoom(ctx context.Context) (int, error) {
	for {
		if room := s.conn.ledger.room(s); room > 0 {
			return room, nil
		}
		select {
		case <-s.resumed:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func (s *subscription) deliver(ctx context.Context, d *jms.Delivery) error {
	u, behindOthers := s.conn.ledger.issue(s, d)
	data, err := s.encode(d.Message, s.messageID(u, behindOthers), u.ackID)
	if err != nil {
		s.conn.listener.cfg.Logger.Warn("a message cannot go to a STOMP client", "id", d.ID, "cause", err)
		return mapping.DeadLetter(ctx, d, "STOMP: "+err.Error())
	}
	if s.mode != ackAuto {
		d.Message = &codec.Message{ID: d.ID, Redelivered: d.Redelivered} // a window of bodies would be large
		s.conn.ledger.add(u)
	}
	if s.conn.write(data) != nil {
		s.stop()
		return ctx.Err() // on which Listen gives the message back uncounted
	}
	return nil
}

// messageID returns u's message-id header. Before 1.2 a client acknowledges with
// that header, and the bare id of a redelivered message covers no earlier message
// (see ledger.find). Where it would have to, the ack id is added.
func (s *subscription) messageID(u *unacked, behindOthers bool) string {
	if s.conn.Version < frame.V12 && s.mode == ackCumulative && u.Redelivered && behindOthers {
		return u.ID + "@" + u.ackID
	}
	return u.ID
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

// resume has the subscription look for room in its window.
func (s *subscription) resume() {
	select {
	case s.resumed <- struct{}{}:
	default:
	}
}

// close ends the deliveries. What is not settled goes back to its queue, once no
// transaction needs the consumer.
//
// A client has most of its window only in a buffer, so those messages use no
// delivery. If it did not leave of its own accord, the oldest may be the cause.
func (s *subscription) close(orderly bool) {
	s.stop()
	s.running.Wait()
	s.closed = true
	if s.conn.ledger.claims(s) > 0 {
		return
	}
	untried := claim{messages: s.conn.ledger.takeAll(s), reject: (*jms.Delivery).Return}
	if !orderly && len(untried.messages) > 0 {
		untried.messages = untried.messages[1:]
	}
	ctx, cancel := context.WithTimeout(context.Background(), server.Farewell)
	defer cancel()
	_ = settle(ctx, new(untried.settledBy(step{}))) // if that fails, they come again all the same
	_ = s.consumer.Close()                          // it has no error
	s.conn.listener.subscribers.remove(s)
}

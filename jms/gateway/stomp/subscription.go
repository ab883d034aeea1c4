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
)

// A subscription writes a consumer's messages to its client, and keeps those
// that the client has yet to settle.
type subscription struct {
	conn           *conn
	id, path, mode string
	window         int
	consumer       *jms.Consumer

	stop    context.CancelFunc
	running sync.WaitGroup
	room    chan struct{}

	// claims counts the messages that open transactions have settled, for which the consumer
	// outlasts a close. Both fields belong to the goroutine that reads.
	claims int
	closed bool

	mu      sync.Mutex
	unacked []unacked // in order of number
}

type unacked struct {
	number uint64
	*jms.Delivery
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
		for s.full() {
			select {
			case <-s.room:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		d, err := s.consumer.Receive(ctx)
		if err != nil {
			return err
		}
		_ = s.deliver(ctx, d) // one that is not settled comes again
	}
}

func (s *subscription) deliver(ctx context.Context, d *jms.Delivery) error {
	number := s.conn.lastDelivery.Add(1)
	data, err := s.encode(d.Message, number)
	if err != nil {
		s.conn.listener.cfg.Logger.Warn("a message cannot go to a STOMP client", "id", d.ID, "cause", err)
		return mapping.DeadLetter(ctx, d, "STOMP: "+err.Error())
	}
	if s.mode != ackAuto {
		d.Message = &codec.Message{ID: d.ID} // a window of bodies would be large
		s.restore(unacked{number, d})
	}
	if s.conn.write(data) != nil {
		s.stop()
		return ctx.Err() // on which Listen gives the message back uncounted
	}
	return nil
}

func (s *subscription) encode(m *codec.Message, number uint64) ([]byte, error) {
	body, err := mapping.BodyOf(m)
	if err != nil {
		return nil, err
	}
	path := mapping.Path(m.Destination)
	if isTemporary(s.path) {
		path = s.path
	}
	f := frame.New("MESSAGE", "destination", path, "message-id", m.ID, "subscription", s.id,
		"content-length", strconv.Itoa(len(body.Data)), "JMSXDeliveryCount", strconv.Itoa(m.DeliveryCount))
	if s.mode != ackAuto {
		f.Add("ack", strconv.FormatUint(number, 10)+"@"+s.id)
	}
	if m.Redelivered {
		f.Add("redelivered", "true")
	}
	// A client that copied the id to a reply would give two messages the same.
	headers := slices.DeleteFunc(mapping.Headers(m, &body), func(h mapping.Header) bool { return h.Name == mapping.ID })
	f.Headers, f.Body = append(f.Headers, headers...), body.Data
	return f.Encode(s.conn.Version)
}

func (s *subscription) full() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.unacked) >= s.window
}

// take removes the first message that passes a test and, if acknowledgements are
// cumulative, all before it.
func (s *subscription) take(test func(unacked) bool) []unacked {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := slices.IndexFunc(s.unacked, test)
	if last < 0 {
		return nil
	}
	first := last
	if s.mode == ackCumulative {
		first = 0
	}
	taken := slices.Clone(s.unacked[first : last+1])
	s.unacked = slices.Delete(s.unacked, first, last+1)
	return taken
}

// resume has the subscription look for room in its window.
func (s *subscription) resume() {
	select {
	case s.room <- struct{}{}:
	default:
	}
}

// restore adds messages that the client has yet to settle.
func (s *subscription) restore(messages ...unacked) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range messages {
		i, _ := slices.BinarySearchFunc(s.unacked, u, func(a, b unacked) int { return cmp.Compare(a.number, b.number) })
		s.unacked = slices.Insert(s.unacked, i, u)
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
	if s.closed = true; s.claims > 0 {
		return
	}
	untried := claim{messages: s.unacked, reject: (*jms.Delivery).Return}
	if s.unacked = nil; !orderly && len(untried.messages) > 0 {
		untried.messages = untried.messages[1:]
	}
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	_ = settle(ctx, new(untried.settledBy(step{}))) // if that fails, they come again all the same
	_ = s.consumer.Close()                          // it has no error
}

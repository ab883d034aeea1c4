package jms

import (
	"cmp"
	"context"
	"errors"

	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxGetters bounds the queues that a session stays attached to, for its next Get.
const maxGetters = 64

// clientSide is what a Consumer has if it is a listener's.
type clientSide struct {
	client *clientSession
	// window is nil for a consumer that serves Get, and shared is if it has only the one.
	window, shared *window
	// taking counts the messages that a Receive has in hand, and the windows have counted.
	taking int
	// stalled says that the listener has left messages waiting, and is not to be sent more.
	stalled bool

	// allowedBy is the policy that let the client consume. If a later one does not, denial says why.
	allowedBy *policy
	denial    error

	lostQueue   bool
	description *wire.Description // from the last home that took the consumer
	left        int64             // the messages that were ready after the last delivery
}

// hasLostQueue reports whether c is one that ends with its queue, and that has gone.
func (c *Consumer) hasLostQueue() bool {
	return c.lostQueue || c.client.speaksAMQP() && len(c.attachments) == 0 && c.node.absentSetOf(c.attach.Destination) == nil
}

// A clientConsumer is a [session.Consumer].
type clientConsumer struct {
	*window
	consumer *Consumer
	room     Batch // used again by each Receive
}

func (s *clientSession) Consume(ctx context.Context, from string, cfg session.ConsumerConfig) (session.Consumer, error) {
	sub := &cfg.Subscription
	own := ConsumerConfig{Selector: cfg.Selector, Subscription: sub.Name, ClientID: sub.ClientID, Durable: sub.Durable, Shared: sub.Shared, NoLocal: sub.NoLocal}
	c, err := s.newConsumer(from, own, wire.Terms{Exclusive: cfg.Exclusive, Priority: cfg.Priority})
	if err != nil {
		return nil, err
	}
	c.window = s.node.newWindow(cfg.Window)
	c.shared, _ = cfg.Shared.(*window)
	if err := s.attach(ctx, c); err != nil {
		return nil, err
	}
	return &clientConsumer{window: c.window, consumer: c}, nil
}

func (s *clientSession) newConsumer(from string, cfg ConsumerConfig, terms wire.Terms) (*Consumer, error) {
	cfg.AckTimeout = -1
	rules := s.node.policy.Load()
	op, err := cfg.attachTo(Destination(from))
	if err == nil {
		err = s.Allow(wire.MayConsume, op.Destination)
	}
	if err != nil {
		return nil, err
	}
	op.Terms = &terms
	if terms != (wire.Terms{}) {
		op.Needs = []wire.Feature{wire.ServesSessions}
	}
	c := s.node.newConsumer(op, cfg, nil)
	c.client, c.allowedBy = s, rules
	return c, nil
}

// attach returns once a home has taken c.
func (s *clientSession) attach(ctx context.Context, c *Consumer) error {
	if queue := c.attach.Destination; s.mayLag(queue) && !s.Reaches(queue) {
		if err := s.catchUp(ctx, queue); err != nil {
			return err
		}
	}
	err := s.locked(func() error {
		if len(s.consumers)-len(s.getters) >= session.MaxConsumers {
			return wire.Full.Errorf("a connection has at most %d consumers, with those that are cancelled and have messages to settle", session.MaxConsumers)
		}
		return c.open(ctx)
	})
	if err == nil && s.node.policy.Load() != c.allowedBy { // a reload may have missed c
		err = s.Allow(wire.MayConsume, c.attach.Destination)
	}
	if err == nil {
		err = c.WaitHomes(ctx, 1)
	}
	if err == nil {
		err = s.locked(func() error { return nil }) // Close may have missed c
	}
	if err != nil {
		_ = c.Close() // it has no error
	}
	return err
}

func (s *clientSession) NewWindow() session.Window { return s.node.newWindow(0) }

func (cc *clientConsumer) Queue() wire.Queue { return cc.consumer.queue() }

func (c *Consumer) queue() wire.Queue {
	c.node.mu.Lock()
	defer c.node.mu.Unlock()
	return cmp.Or(c.description, new(wire.Description)).Queue
}

func (cc *clientConsumer) Receive(ctx context.Context, to []session.Delivery) ([]session.Delivery, error) {
	c := cc.consumer
	b, err := c.receive(ctx, receiving, nil, cc.room)
	c.node.mu.Lock()
	defer c.node.mu.Unlock()
	c.took(len(b))
	for _, d := range b {
		to = append(to, c.client.hold(d))
	}
	clear(b)
	cc.room = b[:0]
	return to, err
}

func (cc *clientConsumer) Cancel() {
	c := cc.consumer
	var calls []*call
	c.node.mu.Lock()
	if !c.closed {
		calls = c.close()
		for _, a := range c.attachments { // those that stay, for what is unsettled
			if a.conn.link.Has(wire.ServesSessions) {
				calls = append(calls, a.conn.ask(wire.Op{Kind: wire.Stop, Consumer: a.id, Round: a.round}))
			}
		}
	}
	c.node.mu.Unlock()
	linger(calls...)
}

func (s *clientSession) Get(ctx context.Context, queue string) (got session.Got, _ error) {
	c, err := s.getter(ctx, queue)
	if err != nil {
		return got, err
	}
	got.Queue = c.queue()
	d, err := c.TryReceive(ctx)
	if errors.Is(err, ErrEmpty) {
		return got, nil
	} else if err != nil {
		return got, err
	}
	s.node.mu.Lock()
	defer s.node.mu.Unlock()
	got.Delivery, got.Left = s.hold(d), c.left
	return got, nil
}

// getter returns the consumer through which Get takes a queue's messages.
func (s *clientSession) getter(ctx context.Context, queue string) (*Consumer, error) {
	queue, err := s.clean(wire.MayConsume, queue)
	if err != nil {
		return nil, err
	}
	var c *Consumer
	err = s.locked(func() error {
		c = s.getters[queue]
		if c != nil && c.failure() != nil {
			s.closeGetter(queue)
			c = nil
		}
		return nil
	})
	if c != nil || err != nil {
		return c, err
	}
	if c, err = s.newConsumer(queue, ConsumerConfig{Prefetch: -1}, wire.Terms{Passive: true}); err == nil {
		err = s.attach(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	return c, s.locked(func() error {
		s.closeGetter(queue)
		for other := range s.getters {
			if len(s.getters) >= maxGetters {
				s.closeGetter(other)
			}
		}
		s.getters[queue] = c
		return nil
	})
}

func (s *clientSession) closeGetter(queue string) {
	if c := s.getters[queue]; c != nil {
		delete(s.getters, queue)
		c.close()
	}
}

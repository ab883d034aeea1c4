package jms

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxGetters bounds the queues that a session stays attached to, for its next Get.
const maxGetters = 64

// listenerState is the part of a Consumer that is used only if the consumer belongs to a
// listenerSession.
type listenerState struct {
	listener *listenerSession
	// window is the consumer's own window, and is nil for a consumer that serves Get. shared is a
	// window that it shares with other consumers, or nil.
	window, shared *window
	// taking counts the messages that a Receive under way has taken, and that the windows count as
	// used.
	taking int
	// stalled says that the listener has left messages waiting, and is not to be sent more.
	stalled bool

	// allowedBy is the policy that let the remote client consume. If a later policy does not,
	// denial says why.
	allowedBy *policy
	denial    error

	lostQueue   bool
	description *wire.Description // from the last home that took the consumer
	left        int64             // the messages that were ready after the last delivery
}

// hasLostQueue reports whether c is a consumer that ends with its queue, and that queue has gone.
func (c *Consumer) hasLostQueue() bool {
	return c.lostQueue || c.listener.speaksAMQP() && len(c.attachments) == 0 && c.client.replicaSetErrFor(c.attach.Destination) == nil
}

// A listenerConsumer is a [session.Consumer].
type listenerConsumer struct {
	*window
	consumer *Consumer
	room     Batch // used again by each Receive
}

func (s *listenerSession) Consume(ctx context.Context, from string, cfg session.ConsumerConfig) (session.Consumer, error) {
	sub := &cfg.Subscription
	own := ConsumerConfig{Selector: cfg.Selector, Subscription: sub.Name, ClientID: sub.ClientID, Durable: sub.Durable, Shared: sub.Shared, NoLocal: sub.NoLocal}
	c, err := s.newConsumer(from, own, wire.Terms{Exclusive: cfg.Exclusive, Priority: cfg.Priority})
	if err != nil {
		return nil, err
	}
	c.window = s.client.newWindow(cfg.Window)
	c.shared, _ = cfg.Shared.(*window)
	if err := s.attach(ctx, c); err != nil {
		return nil, err
	}
	return &listenerConsumer{window: c.window, consumer: c}, nil
}

func (s *listenerSession) newConsumer(from string, cfg ConsumerConfig, terms wire.Terms) (*Consumer, error) {
	cfg.AckTimeout = -1
	rules := s.client.access.policy.Load()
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
	c := s.client.newConsumer(op, cfg, nil)
	c.listener, c.allowedBy = s, rules
	return c, nil
}

// attach returns once a home has accepted c.
func (s *listenerSession) attach(ctx context.Context, c *Consumer) error {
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
	if err == nil && s.client.access.policy.Load() != c.allowedBy { // a reload may have missed c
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

func (s *listenerSession) NewWindow() session.Window { return s.client.newWindow(0) }

func (cc *listenerConsumer) Queue() wire.Queue { return cc.consumer.queue() }

func (c *Consumer) queue() wire.Queue {
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	return cmp.Or(c.description, new(wire.Description)).Queue
}

func (cc *listenerConsumer) Receive(ctx context.Context, to []session.Delivery) ([]session.Delivery, error) {
	c := cc.consumer
	b, err := c.receive(ctx, receiving, nil, cc.room)
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	c.took(len(b))
	for _, d := range b {
		to = append(to, c.listener.hold(d))
	}
	clear(b)
	cc.room = b[:0]
	return to, err
}

func (cc *listenerConsumer) Cancel() {
	c := cc.consumer
	var calls []*call
	c.client.mu.Lock()
	if !c.closed {
		calls = c.close()
		for _, a := range c.attachments { // the attachments that stay for unsettled deliveries
			if a.conn.link.Has(wire.ServesSessions) {
				calls = append(calls, a.conn.ask(wire.Op{Kind: wire.Stop, Consumer: a.id, Round: a.round}))
			}
		}
	}
	c.client.mu.Unlock()
	waitBriefly(calls...)
}

func (s *listenerSession) Get(ctx context.Context, queue string) (got session.Got, _ error) {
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
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	got.Delivery, got.Left = s.hold(d), c.left
	return got, nil
}

// getter returns the consumer through which Get takes a queue's messages.
func (s *listenerSession) getter(ctx context.Context, queue string) (*Consumer, error) {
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

func (s *listenerSession) closeGetter(queue string) {
	if c := s.getters[queue]; c != nil {
		delete(s.getters, queue)
		c.close()
	}
}

// reviewListenerRights ends the consumers of remote clients that the policy no longer allows.
// It takes the lock.
func (cl *client) reviewListenerRights() {
	cl.mu.Lock()
	consumers := slices.DeleteFunc(slices.Collect(maps.Keys(cl.consumers)), func(c *Consumer) bool { return c.listener == nil })
	cl.mu.Unlock()
	for _, c := range consumers {
		c.reviewListenerRight()
	}
}

// reviewListenerRight ends c unless its remote client may still consume. The homes cannot do this,
// since they see only the node.
func (c *Consumer) reviewListenerRight() {
	cl, destination := c.client, c.attach.Destination
	err := c.listener.Allow(wire.MayConsume, destination)
	if !errors.Is(err, ErrDenied) {
		return
	}
	cl.log.Warn("ended a consumer that is no longer allowed", "address", c.listener.remote.Address, "user", c.listener.remote.User, "destination", destination, "cause", err)
	cl.mu.Lock()
	defer cl.mu.Unlock()
	c.denial = err
	c.close()
}

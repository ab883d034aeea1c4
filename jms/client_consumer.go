package jms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/skeinmq/skein/codec/selector"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// ConsumerConfig sets up a Consumer. For a topic, the zero value gives a subscription of the
// consumer's own, which ends with the consumer.
type ConsumerConfig struct {
	// Selector chooses the messages: see package selector. On a queue the other messages stay for
	// other consumers, and on a topic they are skipped.
	Selector string

	// Subscription names a subscription to a topic, together with ClientID if that is set. A named
	// subscription must be Durable, or Shared, or both.
	Subscription, ClientID string
	// Durable keeps the subscription until Unsubscribe, and collects its messages while it has no
	// consumer. Its homes need a directory. Using its name with another topic or selector starts it
	// afresh, as in JMS.
	Durable bool
	// Shared lets several consumers divide the subscription's messages.
	Shared bool
	// NoLocal skips the messages that this node sends to the topic.
	NoLocal bool

	// Prefetch bounds the messages that are fetched before the application asks for them. The
	// consumer fetches only as many as it expects to use in the next moment, and gives back those
	// that it does not use. An urgent message does not overtake messages that have been fetched.
	// The default is 512; if negative, nothing is fetched ahead.
	Prefetch int
	// AckTimeout, if set, replaces the queue's AckTimeout for this consumer. If it is negative, the
	// consumer may keep a message for as long as it is attached.
	AckTimeout time.Duration
	// Concurrency bounds the handlers that Listen runs at once. The default is
	// 1, which keeps the messages' order.
	Concurrency int
	// CancelWhenStale ends the context of a handler of Listen or ListenBatch once its
	// message may go to another consumer. See [Delivery.UntilStale].
	CancelWhenStale bool
}

// A Consumer receives a destination's messages from all the destination's homes, including those
// that are linked later.
type Consumer struct {
	client       *client
	session      *Session // or nil
	attach       wire.Op
	concurrency  int
	cancelsStale bool
	// only, if set, is the one link that the consumer attaches through.
	only *conn

	attachments map[*conn]*attachment
	changed     signal // wakes the calls that wait for a change of the attachments
	prefetch
	batchFill
	listenerState
	// watches is keyed by delivery, so that changing one lease costs the same however many there
	// are.
	watches map[*Delivery][]*leaseWatch
	// held counts the consumer's deliveries that a session has yet to settle. The consumer stays
	// attached for their sake, even if it is closed.
	held   int
	closed bool
}

func (cl *client) consume(ctx context.Context, from Destination, cfg ConsumerConfig, s *Session) (*Consumer, error) {
	attach, err := cfg.attachTo(from)
	if err != nil {
		return nil, err
	}
	c := cl.newConsumer(attach, cfg, s)
	if err := cl.locked(func() error { return c.open(ctx) }); err != nil {
		_ = c.Close() // it has no error of its own
		return nil, err
	}
	return c, nil
}

func (cl *client) newConsumer(attach wire.Op, cfg ConsumerConfig, s *Session) *Consumer {
	c := &Consumer{client: cl, session: s, attach: attach, concurrency: max(1, cfg.Concurrency), attachments: map[*conn]*attachment{}}
	c.cancelsStale = cfg.CancelWhenStale
	c.limit, c.meanInterval = prefetchLimit(cfg.Prefetch), maxFetchedWait
	return c
}

// attachTo checks cfg, and returns the request that attaches such a consumer to a destination.
func (cfg *ConsumerConfig) attachTo(from Destination) (wire.Op, error) {
	from, err := ParseDestination(string(from))
	if err != nil {
		return wire.Op{}, err
	}
	if err := checkSelector(cfg.Selector); err != nil {
		return wire.Op{}, err
	}
	op := wire.Op{Kind: wire.Attach, Destination: string(from), Selector: cfg.Selector, Delay: wire.For(cfg.AckTimeout)}
	if err := wire.CheckAckTimeout(op.Delay); err != nil {
		return op, err
	}
	s := wire.Subscription{ClientID: cfg.ClientID, Name: cfg.Subscription, Durable: cfg.Durable, Shared: cfg.Shared, NoLocal: cfg.NoLocal}
	switch {
	case from.IsTopic():
		op.Subscription = &s
		return op, s.Clean()
	case from != Queue(from.Name()):
		return op, wire.Invalid.Errorf("%s holds no messages: consume from a queue that is bound to it", from)
	case s != wire.Subscription{}:
		return op, wire.Invalid.Errorf("%s: only a topic has subscriptions", from)
	}
	return op, nil
}

func checkSelector(text string) error {
	if _, err := selector.Parse(text); err != nil {
		return fmt.Errorf("%w %w", ErrInvalid, err)
	}
	return nil
}

// open attaches c to the homes that are linked, and waits for their answers.
func (c *Consumer) open(ctx context.Context) error {
	cl := c.client
	if err := cl.awaitFirstLinks(ctx); err != nil {
		return err
	}
	if c.session != nil && c.session.closed {
		return net.ErrClosed
	}
	c.register()
	cl.interest.raise()
	for _, conn := range cl.conns {
		c.maybeAttach(conn)
	}
	err := cl.await(ctx, &c.changed, func() bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(c.attachments)), func(a *attachment) bool { return !a.attached && a.refusal == nil })
	})
	for _, a := range c.attachments {
		if c.fatal(a.refusal) || errors.Is(a.refusal, ErrInUse) {
			return a.refusal
		}
	}
	if len(c.attachments) == 0 && c.listener == nil {
		cl.log.Warn("a consumer waits for a home", "cause", cl.noHome(c.attach.Destination))
	}
	return err
}

// register enters c in the tables of its client and its session.
func (c *Consumer) register() {
	c.client.consumers[c] = struct{}{}
	c.client.watchers.consumers.add(c.attach.Destination, c)
	if s := c.session; s != nil {
		if s.consumers == nil {
			s.consumers = map[*Consumer]struct{}{}
		}
		s.consumers[c] = struct{}{}
	}
	if c.listener != nil {
		c.listener.consumers[c] = struct{}{}
	}
	for w := range c.windows {
		w.consumers[c] = struct{}{}
	}
}

func (c *Consumer) unregister() {
	delete(c.client.consumers, c)
	c.client.watchers.consumers.remove(c.attach.Destination, c)
	if c.session != nil {
		delete(c.session.consumers, c)
	}
	if c.listener != nil {
		delete(c.listener.consumers, c)
	}
	for w := range c.windows {
		delete(w.consumers, c)
	}
}

// stateChanged wakes the waiting calls after c has been closed, or has gained or lost a home. It
// wakes the calls that wait for a message only if c has failed.
func (c *Consumer) stateChanged() {
	c.changed.raise()
	if c.failure() != nil {
		c.arrival.raise()
		c.progress.raise()
	}
}

// fatal reports whether a home's refusal is unlikely to pass by itself.
func (c *Consumer) fatal(refusal error) bool {
	if errors.Is(refusal, ErrNotFound) {
		_, temporary := wire.ParseTemporary(c.attach.Destination)
		return temporary || c.listener.speaksAMQP()
	}
	return refusal != nil && !errors.Is(refusal, ErrInUse)
}

// failure returns why c can get no more messages, or nil.
func (c *Consumer) failure() (err error) {
	if c.closed {
		return cmp.Or(c.denial, net.ErrClosed)
	}
	if c.hasLostQueue() {
		return wire.NotFound.Errorf("%s has gone", c.attach.Destination)
	}
	for _, a := range c.attachments {
		err = a.refusal
		if !c.fatal(err) {
			return nil
		}
	}
	return err
}

// A Home describes a consumer's attachment to one of its homes.
type Home struct {
	Node string
	// Since is when the consumer's subscription began at that node. The subscription has no message
	// that was sent to that node earlier. Since is zero for a queue.
	Since time.Time
	// Err is why the node refuses the consumer, or nil. A refused consumer asks again each second.
	Err error
}

// Homes lists the linked homes that have answered the consumer, in order of id.
func (c *Consumer) Homes() []Home {
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	var homes []Home
	for _, a := range c.attachments {
		if a.attached || a.refusal != nil {
			homes = append(homes, Home{a.conn.link.Node, a.since.Time(), a.refusal})
		}
	}
	slices.SortFunc(homes, func(a, b Home) int { return cmp.Compare(a.Node, b.Node) })
	return homes
}

// WaitHomes waits until at least count homes have accepted the consumer.
func (c *Consumer) WaitHomes(ctx context.Context, count int) error {
	cl := c.client
	return cl.locked(func() error {
		err := cl.await(ctx, &c.changed, func() bool { return len(c.attached()) >= count || c.failure() != nil })
		return c.explain(cmp.Or(err, c.failure()))
	})
}

// explain adds to err the fact that c has no home, if that is so.
func (c *Consumer) explain(err error) error {
	if err != nil && len(c.attachments) == 0 && !c.closed && c.client.Err() == nil {
		return fmt.Errorf("%w: %w", c.client.noHome(c.attach.Destination), err)
	}
	return err
}

func (c *Consumer) attached() []*attachment {
	return slices.DeleteFunc(slices.Collect(maps.Values(c.attachments)), func(a *attachment) bool { return !a.attached })
}

// Close ends the consumer, and waits up to a second for its homes to confirm that. Messages that
// the consumer has received and not acknowledged are delivered again, once no session has any of
// them left to settle. Close may be called again, and always returns nil.
func (c *Consumer) Close() error {
	c.client.mu.Lock()
	calls := c.close()
	c.client.mu.Unlock()
	waitBriefly(calls...)
	return nil
}

// close stops c from receiving. It also detaches c, unless a session still holds deliveries of c.
func (c *Consumer) close() []*call {
	c.closed = true
	c.stateChanged()
	if c.held > 0 {
		c.release()
		return nil
	}
	return c.detach()
}

// detach ends all of c's attachments, and returns the calls that tell its homes.
func (c *Consumer) detach() (calls []*call) {
	c.closed = true
	c.unregister()
	for _, a := range c.attachments {
		a.end()
		calls = append(calls, a.conn.ask(wire.Op{Kind: wire.Detach, Consumer: a.id}))
	}
	if c.timer != nil {
		c.timer.Stop()
	}
	return calls
}

package stomp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/codec/selector"
	"github.com/skeinmq/skein/internal/wellknown"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	maxSubscriptions         = 1024
	defaultWindow, maxWindow = 1000, 10_000
)

// The modes of acknowledgement.
const (
	ackAuto       = "auto"
	ackCumulative = "client"
	ackIndividual = "client-individual"
)

func (c *conn) handleSubscribe(f *frame.Frame) error {
	var s *subscription
	err := c.inOrder(f, func(f *frame.Frame) (err error) {
		s, err = c.subscribe(f)
		return err
	})
	if err == nil { // and so after the receipt
		s.start()
	}
	return err
}

func (c *conn) subscribe(f *frame.Frame) (*subscription, error) {
	s, err := c.parseSubscription(f)
	if err != nil {
		return nil, err
	}
	from, err := c.source(s.path)
	if err != nil {
		return nil, err
	}
	cfg, err := parseConsumer(f, s.durable)
	if err != nil {
		return nil, err
	}
	if s.mode != ackAuto {
		cfg.Window = s.window
	}
	err = c.takeOver(s.durable, func(ctx context.Context) (err error) {
		s.consumer, err = c.session.Consume(ctx, string(from), cfg)
		return err
	})
	if err != nil {
		return nil, err
	}
	queue := s.consumer.Queue() // an older home tells nothing
	s.unordered = queue.Name != "" && !queue.Ordered
	c.subscriptions[s.id] = s
	c.listener.subscribers.add(s)
	c.temporaries.subscribed(s.path)
	return s, nil
}

// subscriptionID returns the id of the subscription that f names. In STOMP 1.0 the destination
// can serve as the id.
func (c *conn) subscriptionID(f *frame.Frame) (string, error) {
	switch {
	case f.Has("id"):
		return f.Get("id"), nil
	case c.Version == frame.V10 && f.Has("destination"):
		return f.Get("destination"), nil
	}
	return "", fmt.Errorf("%s needs an id header", f.Command)
}

func (c *conn) parseSubscription(f *frame.Frame) (*subscription, error) {
	id, err := c.subscriptionID(f)
	if err != nil {
		return nil, err
	}
	mode := cmp.Or(strings.ToLower(strings.TrimSpace(f.Get("ack"))), ackAuto)
	size := cmp.Or(f.Get("activemq.prefetchSize"), f.Get("prefetch-count"), strconv.Itoa(defaultWindow))
	window, err := strconv.Atoi(strings.TrimSpace(size))
	switch _, unfit := frame.New("MESSAGE", "subscription", id).Encode(c.Version); {
	case len(id) > 1024 || unfit != nil:
		return nil, errors.New("a subscription's id is one line of up to 1,024 bytes")
	case c.subscriptions[id] != nil:
		return nil, fmt.Errorf("this connection has a subscription with the id %.80q", id)
	case len(c.subscriptions) == maxSubscriptions:
		return nil, fmt.Errorf("a connection has at most %d subscriptions", maxSubscriptions)
	case mode != ackAuto && mode != ackCumulative && mode != ackIndividual:
		return nil, fmt.Errorf("ack is %.40q: write auto, client or client-individual", mode)
	case err != nil || window < 1:
		return nil, fmt.Errorf("the prefetch size is %.40q: write a number above zero", size)
	}
	// Refuse these headers: to ignore one would hand over messages that the client does not
	// want.
	for _, name := range []string{"browser", "activemq.noLocal", "activemq.exclusive"} {
		if strings.EqualFold(strings.TrimSpace(f.Get(name)), "true") {
			return nil, fmt.Errorf("the header %s is not supported", name)
		}
	}
	durable, err := c.durableName(f)
	if err != nil {
		return nil, err
	}
	return &subscription{conn: c, id: id, path: f.Get("destination"), mode: mode, durable: durable, window: min(window, maxWindow)}, nil
}

func parseConsumer(f *frame.Frame, durable durableName) (cfg session.ConsumerConfig, _ error) {
	if text := strings.TrimPrefix(f.Get("selector"), wellknown.ConvertStrings); strings.TrimSpace(text) != "" {
		if _, err := selector.Parse(text); err != nil { // so that its column is the client's
			return cfg, err
		}
		cfg.Selector = wellknown.ConvertStrings + text
	}
	cfg.Subscription = wire.Subscription{ClientID: durable.clientID, Name: durable.name, Durable: durable.name != ""}
	if durable.name == "" && strings.EqualFold(f.Get("durable"), "true") {
		return cfg, errors.New("a durable subscription needs its name, in activemq.subscriptionName")
	}
	return cfg, nil
}

func (c *conn) unsubscribe(f *frame.Frame) error {
	durable, err := c.durableName(f)
	if err != nil {
		return err
	}
	id, err := c.subscriptionID(f)
	s := c.subscriptions[id]
	if s == nil && c.Version == frame.V10 && !f.Has("id") {
		for _, other := range c.subscriptions {
			if other.path == id {
				s = other
			}
		}
	}
	if s != nil {
		if err := c.syncAcks(f, s); err != nil {
			return err
		}
		delete(c.subscriptions, s.id)
		s.close(true)
		c.temporaries.unsubscribed(c.ctx, c.session, s.path)
	}
	if durable != (durableName{}) {
		return c.deleteDurable(durable)
	}
	if s == nil {
		return cmp.Or(err, fmt.Errorf("this connection has no subscription with the id %.80q", id))
	}
	return nil
}

package stomp

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/internal/bridge"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

var protocol = bridge.Protocol{
	Schemes:       map[string]bridge.Scheme{"stomp": {Port: "61613"}, "stomps": {Port: "61612", TLS: true}},
	Subscriptions: true,
	To:            brokerPath,
	From:          brokerPath,
}

// brokerPath leaves a path to the broker, but for the letter case of a common kind.
func brokerPath(path string) (string, error) {
	kind, name, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	if !strings.HasPrefix(path, "/") || strings.TrimSpace(name) == "" || strings.ContainsFunc(path, unicode.IsControl) {
		return "", fmt.Errorf("%.80q: write a broker's destination, such as /queue/NAME or /topic/NAME", path)
	}
	return "/" + strings.ToLower(kind) + "/" + strings.TrimSpace(name), nil
}

// A Bridge moves messages between a node and a STOMP broker.
type Bridge struct{ core *bridge.Bridge }

// CheckBridge returns what OpenBridge would find wrong with cfg at any node.
func CheckBridge(cfg gateway.Config) error {
	_, _, err := protocol.Clean(cfg)
	return err
}

// OpenBridge starts a bridge. It returns once that has attached to the node's
// destinations, and connects in the background.
//
// The URL is stomp://HOST:PORT or, with TLS, stomps://HOST:PORT. A path names a
// virtual host. An address is the broker's, such as "/queue/orders".
func OpenBridge(ctx context.Context, node *jms.Node, cfg gateway.Config) (*Bridge, error) {
	cfg, server, err := protocol.Clean(cfg)
	if err != nil {
		return nil, err
	}
	core, err := bridge.Open(ctx, node, cfg)
	if err != nil {
		return nil, err
	}
	core.KeepRoutes(func(ctx context.Context, l *bridge.Link, e *bridge.Exporter) error {
		return withClient(ctx, server, &cfg, "", func(ctx context.Context, c *client) error {
			l.Up()
			return l.Export(ctx, e, func(ctx context.Context, batch []*bridge.Parcel) error { return c.publish(ctx, e.To, batch) })
		})
	}, func(ctx context.Context, l *bridge.Link, route gateway.In) error {
		clientID := ""
		if route.Subscription != "" {
			clientID = cfg.Name + "." + route.Subscription
		}
		return withClient(ctx, server, &cfg, clientID, func(ctx context.Context, c *client) error { return c.consume(ctx, l, route) })
	})
	return &Bridge{core}, nil
}

// Stats returns a snapshot.
func (b *Bridge) Stats() gateway.Stats { return b.core.Stats() }

// Close stops the bridge, and leaves the node open. It may be called again, and
// always returns nil.
func (b *Bridge) Close() error {
	b.core.Close()
	return nil
}

// publish sends each parcel with its place in the batch as its receipt.
func (c *client) publish(ctx context.Context, to string, batch []*bridge.Parcel) error {
	waiting := map[string]*bridge.Parcel{}
	for i, p := range batch {
		receipt := strconv.Itoa(i)
		var data []byte
		if data, p.Unfit = c.encodeSend(p, to, receipt); p.Unfit == nil {
			waiting[receipt] = p
			if c.write(data) != nil {
				break // the reader will have the cause, after any receipts
			}
		}
	}
	for len(waiting) > 0 {
		f, err := c.next(ctx)
		if err != nil {
			return err
		}
		if id := f.Get("receipt-id"); f.Command == "RECEIPT" && waiting[id] != nil {
			waiting[id].Confirmed = true
			delete(waiting, id)
		}
	}
	return nil
}

func (c *client) encodeSend(p *bridge.Parcel, to, receipt string) ([]byte, error) {
	body, err := mapping.BodyOf(p.Message)
	if err != nil {
		return nil, err
	}
	f := frame.New("SEND", "destination", to, "receipt", receipt)
	// ActiveMQ makes a TextMessage only of a frame with no length.
	if text, err := p.Text(); err != nil || strings.ContainsRune(text, 0) {
		f.Add("content-length", strconv.Itoa(len(body.Data)))
	}
	if from := jms.Destination(p.Destination); from.IsTopic() && p.RoutingKey == "" {
		f.Add("routing-key", from.Name()) // or a wildcard's messages would all look alike
	}
	f.Headers, f.Body = append(f.Headers, mapping.Headers(p.Message, &body)...), body.Data
	return f.Encode(c.Version)
}

func (c *client) consume(ctx context.Context, l *bridge.Link, route gateway.In) error {
	window := strconv.Itoa(bridge.Window)
	f := frame.New("SUBSCRIBE", "id", "0", "destination", route.From, "ack", ackIndividual, "receipt", "0",
		"activemq.prefetchSize", window, "prefetch-count", window)
	if route.Subscription != "" {
		f.Add("activemq.subscriptionName", route.Subscription)
		f.Add("durable-subscription-name", route.Subscription)
	}
	if err := c.send(f); err != nil {
		return err
	}
	arrivals := make(chan bridge.Arrival, bridge.Window)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	c.running.Go(func() {
		for {
			switch f, err := c.next(ctx); {
			case err != nil:
				fail(err)
				return
			case f.Command == "RECEIPT":
				l.Up()
			case f.Command == "MESSAGE":
				select {
				case arrivals <- c.arrival(f, route.To):
				case <-ctx.Done():
				}
			}
		}
	})
	return l.Import(ctx, arrivals)
}

func (c *client) arrival(f *frame.Frame, to jms.Destination) bridge.Arrival {
	a := bridge.Arrival{To: to, Original: func() ([]mapping.Header, []byte) { return f.Headers, f.Body }}
	if a.Message, a.Unfit = messageOf(f, false); a.Unfit == nil && a.Message.ID == "" {
		a.Message.ID = f.Get("message-id")
	}
	a.Ack = func() error {
		if c.Version == frame.V12 {
			return c.send(frame.New("ACK", "id", f.Get("ack")))
		}
		return c.send(frame.New("ACK", "subscription", "0", "message-id", f.Get("message-id")))
	}
	return a
}

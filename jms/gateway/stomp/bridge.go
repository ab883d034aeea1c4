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

// brokerPath checks a broker's destination. It changes only the outer spaces of the name, and
// the letter case of the kind: the rest is for the broker to interpret.
func brokerPath(path string) (string, error) {
	kind, name, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	if !strings.HasPrefix(path, "/") || strings.TrimSpace(name) == "" || strings.ContainsFunc(path, unicode.IsControl) {
		return "", fmt.Errorf("%.80q: write a broker's destination, such as /queue/NAME or /topic/NAME", path)
	}
	return "/" + strings.ToLower(kind) + "/" + strings.TrimSpace(name), nil
}

// A Bridge moves messages between a node and a STOMP broker.
type Bridge struct{ core *bridge.Bridge }

// CheckBridge returns the error that OpenBridge would return for cfg at any node, without
// opening anything.
func CheckBridge(cfg gateway.Config) error {
	_, _, err := protocol.Clean(cfg)
	return err
}

// OpenBridge starts a bridge. It returns once the bridge has attached to the node's
// destinations. The bridge connects to the broker in the background.
//
// The URL is stomp://HOST:PORT or, with TLS, stomps://HOST:PORT. A path names a virtual host.
// An address is one of the broker's destinations, such as "/queue/orders".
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
		return withClient(ctx, account{Server: server, cfg: &cfg}, func(ctx context.Context, c *client) error {
			l.Up()
			return l.Export(ctx, e, func(ctx context.Context, batch []*bridge.Parcel) error { return c.publish(ctx, l, e.To, batch) })
		})
	}, func(ctx context.Context, l *bridge.Link, im *bridge.Importer, route gateway.In) error {
		as := account{Server: server, cfg: &cfg}
		if route.Subscription != "" {
			as.clientID = cfg.Name + "." + route.Subscription
		}
		return withClient(ctx, as, func(ctx context.Context, c *client) error { return c.consume(ctx, l, im, route) })
	})
	return &Bridge{core}, nil
}

// Stats returns the bridge's current state and counters.
func (b *Bridge) Stats() gateway.Stats { return b.core.Stats() }

// Close stops the bridge, and leaves the node open. It may be called more than once, and
// always returns nil.
func (b *Bridge) Close() error {
	b.core.Close()
	return nil
}

// errNoReceipt is the fault of a link that the broker has blocked. STOMP has no frame for
// that, so the bridge can only guess at the reason.
var errNoReceipt = fmt.Errorf("the broker has taken no message for %v: it may have an alarm, or a full queue", bridge.StallTime)

// publish sends the parcels, and waits for their receipts. Each parcel's receipt id is its
// index in the batch.
func (c *client) publish(ctx context.Context, l *bridge.Link, to string, batch []*bridge.Parcel) error {
	waiting := map[string]*bridge.Parcel{}
	for i, p := range batch {
		receipt := strconv.Itoa(i)
		var data []byte
		data, p.Unfit = c.encodeSend(p, to, receipt)
		if p.Unfit == nil {
			waiting[receipt] = p
			if l.AwaitServer(errNoReceipt, func() error { return c.write(data) }) != nil {
				break // the reader will have the cause, after any receipts
			}
		}
	}
	for len(waiting) > 0 {
		var id string
		err := l.AwaitServer(errNoReceipt, func() (err error) {
			id, err = c.nextReceipt(ctx)
			return err
		})
		if err != nil {
			return err
		}
		if p := waiting[id]; p != nil {
			p.Confirmed = true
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
	headers, err := c.dialect.headers(p.Message, &body)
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
	f.Headers, f.Body = append(f.Headers, headers...), body.Data
	return f.Encode(c.Version)
}

func (c *client) consume(ctx context.Context, l *bridge.Link, im *bridge.Importer, route gateway.In) error {
	defer im.Leave()
	if err := c.dialect.checkSource(ctx, c.account, route.From); err != nil {
		return err
	}
	prefetch := bridge.Window
	// A topic keeps nothing for a subscriber that has yet to come, so only a route from a
	// queue can wait for room.
	if strings.HasPrefix(route.From, "/queue/") || strings.HasPrefix(route.From, declaredQueue) {
		var err error
		if prefetch, err = im.AwaitRoom(ctx, route.To); err != nil {
			return err
		}
	}
	window := strconv.Itoa(prefetch)
	subscribe := frame.New("SUBSCRIBE", "destination", route.From, "ack", ackIndividual, "receipt", "0",
		"activemq.prefetchSize", window, "prefetch-count", window)
	if route.Subscription == "" {
		subscribe.Add("id", "0")
	} else {
		c.dialect.makeDurable(subscribe, c.clientID, route.Subscription)
	}
	if err := c.send(subscribe); err != nil {
		return err
	}
	for {
		switch f, err := c.next(ctx); {
		case err != nil:
			return err
		case f.Command == "RECEIPT":
			l.Up()
		case f.Command == "MESSAGE":
			im.Add(ctx, c.arrival(f, subscribe.Get("id"), route.To))
		}
	}
}

func (c *client) arrival(f *frame.Frame, subscriptionID string, to jms.Destination) bridge.Arrival {
	a := bridge.Arrival{To: to, Redelivered: f.Get("redelivered") == "true", Original: func() ([]mapping.Header, []byte) { return f.Headers, f.Body }}
	a.Message, a.Unfit = c.dialect.message(f)
	a.AllowRepeat = c.dialect.mayReuseID(f)
	a.Ack = func() error {
		if c.Version == frame.V12 {
			return c.send(frame.New("ACK", "id", f.Get("ack")))
		}
		return c.send(frame.New("ACK", "subscription", subscriptionID, "message-id", f.Get("message-id")))
	}
	return a
}

package amqp

import (
	"context"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/internal/bridge"
)

const queuePrefix, exchangePrefix = "queue:", "exchange:"

var bridged = bridge.Protocol{
	Schemes: map[string]bridge.Scheme{"amqp": {Port: "5672"}, "amqps": {Port: "5671", TLS: true}},
	Keys:    true,
	To:      func(text string) (string, error) { return address(text, exchangePrefix, queuePrefix) },
	From:    func(text string) (string, error) { return address(text, queuePrefix) },
}

func address(text string, prefixes ...string) (string, error) {
	kind, name, _ := strings.Cut(text, ":")
	kind, name = strings.ToLower(strings.TrimSpace(kind))+":", strings.TrimSpace(name)
	for _, prefix := range prefixes {
		if kind == prefix && name != "" && len(name) <= maxShort {
			return kind + name, nil
		}
	}
	return "", fmt.Errorf("%.80q: write the broker's %sNAME", text, strings.Join(prefixes, "NAME or "))
}

// A Bridge moves messages between a node and an AMQP broker.
type Bridge struct{ core *bridge.Bridge }

// CheckBridge returns the error that OpenBridge would return for cfg at any node, without
// opening anything.
func CheckBridge(cfg gateway.Config) error {
	_, _, err := bridged.Clean(cfg)
	return err
}

// OpenBridge starts a bridge. It returns once the bridge has attached to the node's
// destinations. The bridge connects to the broker in the background.
//
// The URL is amqp://HOST:PORT or, with TLS, amqps://HOST:PORT. A path names a virtual host. An
// address is "queue:NAME" or, to send to, "exchange:NAME". The bridge declares neither queues
// nor exchanges, and refuses to receive from a RabbitMQ stream.
func OpenBridge(ctx context.Context, node *jms.Node, cfg gateway.Config) (*Bridge, error) {
	cfg, server, err := bridged.Clean(cfg)
	if err != nil {
		return nil, err
	}
	core, err := bridge.Open(ctx, node, cfg)
	if err != nil {
		return nil, err
	}
	core.KeepRoutes(func(ctx context.Context, l *bridge.Link, e *bridge.Exporter) error {
		return withClient(ctx, server, &cfg, func(ctx context.Context, c *client) error { return c.export(ctx, l, e) })
	}, func(ctx context.Context, l *bridge.Link, im *bridge.Importer, route gateway.In) error {
		return withClient(ctx, server, &cfg, func(ctx context.Context, c *client) error { return c.consume(ctx, l, im, route) })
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

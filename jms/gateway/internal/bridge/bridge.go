// Package bridge has what the bridges have in common. It keeps their connections up, moves
// batches each way so that nothing is acknowledged before it is confirmed, breaks loops, and
// dead-letters the messages that cannot cross. A protocol's package adds how to connect, and
// how to write and read a message. Of the node it uses only the public API.
package bridge

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
)

const (
	// Window bounds the messages of one batch.
	Window = 256
	// windowBytes ends a batch before it has Window messages.
	windowBytes = 8 << 20

	// DialTimeout bounds connecting and logging in.
	DialTimeout = 30 * time.Second

	minPause, maxPause = 50 * time.Millisecond, 5 * time.Second
)

// A Bridge owns the goroutines and the consumers of one gateway.Config.
type Bridge struct {
	// Exporters has one Exporter for each route in the Config's Out.
	Exporters []*Exporter

	node  *jms.Node
	log   *slog.Logger
	loops loopGuard

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	closing sync.Once
	links   []*Link

	sent, received, deadLettered, dropped atomic.Uint64
}

// Open attaches to the destinations of a Config that Clean has returned.
func Open(ctx context.Context, node *jms.Node, cfg gateway.Config) (*Bridge, error) {
	b := &Bridge{node: node, loops: newLoopGuard(node, &cfg)}
	b.log = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)).With("bridge", cfg.Name)
	b.ctx, b.stop = context.WithCancel(context.Background())
	for _, route := range cfg.Out {
		e, err := b.newExporter(ctx, cfg.Name, route)
		if err != nil {
			b.Close()
			return nil, fmt.Errorf("bridge %s: %w", cfg.Name, err)
		}
		b.Exporters = append(b.Exporters, e)
	}
	b.running.Go(func() {
		select {
		case <-node.Done():
			b.stop()
		case <-b.ctx.Done():
		}
	})
	return b, nil
}

// Close ends every link, and gives back the messages that are unconfirmed.
func (b *Bridge) Close() {
	b.closing.Do(func() {
		b.stop()
		b.running.Wait()
		for _, e := range b.Exporters {
			e.close()
		}
	})
}

// Stats returns a snapshot.
func (b *Bridge) Stats() gateway.Stats {
	s := gateway.Stats{Sent: b.sent.Load(), Received: b.received.Load(), DeadLettered: b.deadLettered.Load(), Dropped: b.dropped.Load()}
	for _, l := range b.links {
		if err := l.fault(); err != nil && s.Err == nil {
			s.Err = fmt.Errorf("%s: %w", l.name, err)
		}
	}
	return s
}

// KeepRoutes keeps a link for each route, so that each route has a connection of its own.
// Routes must not share one, because a broker that is short of room blocks a whole connection,
// acknowledgements included.
func (b *Bridge) KeepRoutes(out func(context.Context, *Link, *Exporter) error, in func(context.Context, *Link, *Importer, gateway.In) error) {
	for _, e := range b.Exporters {
		l := b.NewLink(fmt.Sprintf("%s to %s", e.From, e.To))
		l.Keep(func(ctx context.Context) error { return out(ctx, l, e) })
	}
	for _, route := range b.loops.cfg.In {
		l := b.NewLink(fmt.Sprintf("%s to %s", route.From, route.To))
		importer := l.NewImporter()
		l.Keep(func(ctx context.Context) error { return in(ctx, l, importer, route) })
	}
}

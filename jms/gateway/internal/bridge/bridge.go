// Package bridge is what the bridges have in common: it keeps their connections
// up, moves batches each way so that nothing is acknowledged before it is
// confirmed, breaks loops, and dead-letters what cannot cross. A protocol's
// package adds how to connect, and how to write and read a message.
//
// Of the node it uses only the public API.
package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
)

const (
	// Window bounds the messages of one batch.
	Window = 256
	// windowBytes ends a batch sooner.
	windowBytes = 8 << 20

	// DialTimeout bounds connecting and logging in.
	DialTimeout = 30 * time.Second

	minPause, maxPause = 50 * time.Millisecond, 5 * time.Second
)

// A Bridge owns the goroutines and the consumers of one gateway.Config.
type Bridge struct {
	// Exporters has one for each of the Config's Out.
	Exporters []*Exporter

	node  *jms.Node
	log   *slog.Logger
	trail trail

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	closing sync.Once
	links   []*Link

	sent, received, deadLettered, dropped atomic.Uint64
}

// Open attaches to the destinations of a Config that Clean has returned.
func Open(ctx context.Context, node *jms.Node, cfg gateway.Config) (*Bridge, error) {
	b := &Bridge{node: node, trail: newTrail(node.ID(), &cfg)}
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
		if err := l.down.Load(); err != nil && s.Err == nil {
			s.Err = fmt.Errorf("%s: %w", l.name, *err)
		}
	}
	return s
}

// A Link is one connection of a bridge, through all its failures.
type Link struct {
	bridge *Bridge
	name   string
	log    *slog.Logger
	down   atomic.Pointer[error]
	moved  atomic.Bool // it has settled a message since it last connected
}

// Keep runs connect in the background, again and again until Close. Each call
// makes a connection, and uses it until that fails or ctx ends. All calls of Keep
// must come before the Bridge is shared.
func (b *Bridge) Keep(name string, connect func(context.Context, *Link) error) {
	l := &Link{bridge: b, name: name, log: b.log.With("route", name)}
	l.down.Store(new(errors.New("not connected yet")))
	b.links = append(b.links, l)
	b.running.Go(func() {
		defer l.down.Store(new(errors.New("the bridge is closed")))
		for pause := minPause; ; pause = min(2*pause, maxPause) {
			began := time.Now()
			err := connect(b.ctx, l)
			if b.ctx.Err() != nil {
				return
			}
			l.trouble(err)
			if l.moved.Swap(false) || time.Since(began) > 2*DialTimeout {
				pause = minPause
			}
			select {
			case <-time.After(pause/2 + rand.N(pause/2)):
			case <-b.ctx.Done():
				return
			}
		}
	})
}

// KeepRoutes is Keep for each route, so that each has a connection of its own. A
// broker that is short of room holds back a whole one, acknowledgements included.
func (b *Bridge) KeepRoutes(out func(context.Context, *Link, *Exporter) error, in func(context.Context, *Link, gateway.In) error) {
	for _, e := range b.Exporters {
		b.Keep(fmt.Sprintf("%s to %s", e.From, e.To), func(ctx context.Context, l *Link) error { return out(ctx, l, e) })
	}
	for _, route := range b.trail.cfg.In {
		b.Keep(fmt.Sprintf("%s to %s", route.From, route.To), func(ctx context.Context, l *Link) error { return in(ctx, l, route) })
	}
}

// Up says that the connection is ready.
func (l *Link) Up() {
	if l.down.Load() != nil {
		l.down.Store(nil)
		l.log.Info("a bridge is up")
	}
}

// localPort differs from one connection to the next.
var localPort = regexp.MustCompile(`:\d+->`)

// trouble records why messages are not moving, and logs it if that is news.
func (l *Link) trouble(err error) {
	gist := func(err error) string { return localPort.ReplaceAllString(err.Error(), "") }
	if last := l.down.Swap(&err); last == nil || gist(*last) != gist(err) {
		l.log.Warn("a bridge is down, and keeps trying", "cause", err)
	}
}

// Drop counts a message that no route takes.
func (l *Link) Drop() { l.bridge.dropped.Add(1) }

package engine

import (
	"context"
	"crypto/rand"
	"net"
	"slices"

	"github.com/skeinmq/skein/internal/lastvalue"
	"github.com/skeinmq/skein/socket"
)

// FeedPublisher is a Publisher that keeps the last value of each topic. It is the role of a
// feed's PUB.
//
// A peer that sends the feed's hello is a FeedSubscriber, and never misses a topic's last
// value. That peer's writer fetches snapshots and deferred updates only when it is ready to
// write them, so they take no time from a caller and no room from live updates. Any other peer
// is a plain subscriber.
type FeedPublisher struct {
	Publisher
	store lastvalue.Store

	live, plain []*peer // scratch: the two kinds of recipient of one update
}

// NewFeedPublisher returns the PUB socket of a feed. It fills in the hello's epoch.
func NewFeedPublisher(cfg socket.Config, hello lastvalue.Hello, limits lastvalue.Limits) *FeedPublisher {
	f := &FeedPublisher{store: lastvalue.NewStore(limits)}
	f.setUp(Pub, cfg, f)
	hello.Epoch = rand.Text()
	f.hello = string(hello.Marshal())
	return f
}

// Publish stores a message from lastvalue.AppendValue or AppendDeletion, and queues it for
// each subscriber. If the message is larger than lastvalue.MaxCopied, f keeps its memory.
func (f *FeedPublisher) Publish(ctx context.Context, wire []byte) error {
	topic, payload := lastvalue.Measure(wire)
	switch {
	case f.cfgErr != nil:
		return f.cfgErr
	case payload > f.cfg.MaxMessageSize:
		return tooLarge(&f.cfg, uint64(payload), 0)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	peers, err := f.awaitRoom(ctx, topic)
	if err != nil {
		return err
	}
	entry, err := f.store.Apply(topic, wire)
	if entry == nil || len(peers) == 0 {
		return err
	}
	live, plain := f.live[:0], f.plain[:0]
	for _, p := range peers {
		if subscriber, ok := p.role.(*feedSubscriberPeer); !ok {
			plain = append(plain, p)
		} else if subscriber.takesLive(entry) {
			live = append(live, p)
		}
	}
	f.putUpdateForAll(live, entry.Wire(), socket.Wait)
	f.putUpdateForAll(plain, lastvalue.Unstamped(entry.Wire()), f.cfg.Overflow)
	clear(live)
	clear(plain)
	f.live, f.plain = live, plain
	f.flushAll(peers)
	return nil
}

// putUpdateForAll queues one copy of an update for peers, whose queues have the given policy.
func (f *FeedPublisher) putUpdateForAll(peers []*peer, wire []byte, policy socket.Overflow) {
	switch {
	case len(peers) == 0:
	case len(wire) > lastvalue.MaxCopied:
		putViews(peers, borrow(wire))
	case policy == socket.KeepLatest:
		b := blockOf(wire, 1)
		putViews(peers, b)
		b.release()
	default:
		if dst := f.fanOut.grow(peers, len(wire)); dst != nil {
			copy(dst[:len(wire)], wire)
		}
	}
}

// awaitRoom returns the peers that topic is for. Under the Wait policy it first waits
// until each has room.
func (f *FeedPublisher) awaitRoom(ctx context.Context, topic []byte) ([]*peer, error) {
	for err := ctx.Err(); ; err = f.wait(ctx, &f.room, nil) {
		switch {
		case err != nil:
			return nil, err
		case f.phase != running:
			return nil, net.ErrClosed
		}
		if peers := f.match(topic); f.cfg.Overflow != socket.Wait || !slices.ContainsFunc(peers, isFull) {
			return peers, nil
		}
	}
}

func isFull(p *peer) bool {
	if subscriber, ok := p.role.(*feedSubscriberPeer); ok {
		return subscriber.full()
	}
	return p.out.congested
}

func putUpdate(l *boundedQueue, wire []byte) {
	if len(wire) > lastvalue.MaxCopied {
		l.putBlock(borrow(wire).view())
	} else {
		l.putWire(wire)
	}
}

func (f *FeedPublisher) join(p *peer) (peerRole, error) {
	subscriber := f.addSubscriber(p)
	hello, follows := lastvalue.ParseHello([]byte(p.conn.hello))
	if !follows {
		return subscriber, nil
	}
	p.out.policy = socket.Wait // the cursor defers the updates that the queue has no room for
	return &feedSubscriberPeer{subscriberPeer: subscriber, cursor: lastvalue.NewCursor(&f.store), window: lastvalue.NewWindow(hello.MaxLag)}, nil
}

// busy makes Shutdown wait until every FeedSubscriber has been sent the last values.
func (f *FeedPublisher) busy() bool {
	for _, p := range f.peers.all {
		if subscriber, ok := p.role.(*feedSubscriberPeer); ok && p.state == peerOpen && subscriber.cursor.Pending() {
			return true
		}
	}
	return false
}

package engine

import (
	"context"
	"crypto/rand"
	"net"
	"slices"

	"github.com/skeinmq/skein/internal/lastvalue"
	"github.com/skeinmq/skein/socket"
)

// Feeder is a Publisher that keeps the last value of each topic. It is the role of a
// feed's PUB.
//
// A peer that says the feed's hello is a Follower, and loses no topic's last value. Its
// writer fetches snapshots and owed updates as it gets to them, so they take no time from
// a caller and no room from live updates. Any other peer is a plain subscriber.
type Feeder struct {
	Publisher
	store lastvalue.Store
}

// NewFeeder returns the PUB socket of a feed. It gives the hello its epoch.
func NewFeeder(cfg socket.Config, hello lastvalue.Hello, limits lastvalue.Limits) *Feeder {
	f := &Feeder{store: lastvalue.NewStore(limits)}
	f.setUp(Pub, cfg, f)
	hello.Epoch = rand.Text()
	f.hello = string(hello.Marshal())
	return f
}

// Publish stores a message from lastvalue.AppendValue or AppendDeletion, and queues it
// for each subscriber. One that is over lastvalue.MaxCopied then belongs to f.
func (f *Feeder) Publish(ctx context.Context, wire []byte) error {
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
	for _, p := range peers {
		if follower, ok := p.role.(*followerPeer); ok {
			follower.send(entry)
		} else {
			putUpdate(&p.out, lastvalue.Unstamped(entry.Wire()))
		}
	}
	f.flushAll(peers)
	return nil
}

// awaitRoom returns the peers that topic is for. Under the Wait policy it first waits
// until each has room.
func (f *Feeder) awaitRoom(ctx context.Context, topic []byte) ([]*peer, error) {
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
	if follower, ok := p.role.(*followerPeer); ok {
		return follower.full()
	}
	return p.out.choked
}

func putUpdate(l *lane, wire []byte) {
	if len(wire) > lastvalue.MaxCopied {
		l.putBlock(borrow(wire))
	} else {
		l.putWire(wire)
	}
}

func (f *Feeder) join(p *peer) (peerRole, error) {
	subscriber := f.addSubscriber(p)
	hello, follows := lastvalue.ParseHello([]byte(p.conn.hello))
	if !follows {
		return subscriber, nil
	}
	p.out.policy = socket.Wait // its cursor takes what the queue has no room for
	return &followerPeer{subscriberPeer: subscriber, cursor: lastvalue.NewCursor(&f.store), window: lastvalue.NewWindow(hello.MaxLag)}, nil
}

// busy makes Shutdown wait until every follower has been sent the last values.
func (f *Feeder) busy() bool {
	for _, p := range f.peers.all {
		if follower, ok := p.role.(*followerPeer); ok && p.state == peerOpen && follower.cursor.Pending() {
			return true
		}
	}
	return false
}

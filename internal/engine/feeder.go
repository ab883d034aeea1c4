package engine

import (
	"context"
	"crypto/rand"
	"net"

	"github.com/skeinmq/skein/internal/lastvalue"
	"github.com/skeinmq/skein/socket"
)

// refillSize bounds what a cursor adds to a queue at once, and so how long a snapshot
// holds the lock.
const refillSize = 32 << 10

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

// A followerPeer is a peer of a Feeder that is a Follower.
type followerPeer struct {
	*subscriberPeer
	cursor  *lastvalue.Cursor
	charged int // the cursor's size, when the budget was last told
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
		if peers := f.match(topic); f.cfg.Overflow != socket.Wait || !anyBlocks(peers) {
			return peers, nil
		}
	}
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
	if _, follows := lastvalue.ParseHello([]byte(p.conn.hello)); !follows {
		return subscriber, nil
	}
	p.out.policy = socket.Wait // its cursor takes what the queue has no room for
	return &followerPeer{subscriberPeer: subscriber, cursor: lastvalue.NewCursor(&f.store)}, nil
}

// busy makes Shutdown wait until every follower has been sent the last values.
func (f *Feeder) busy() bool {
	for _, p := range f.peers.all {
		if p.state == peerOpen && p.role.owes() {
			return true
		}
	}
	return false
}

func (p *followerPeer) send(entry *lastvalue.Entry) {
	switch {
	case !p.out.choked && p.cursor.Owed() == 0:
		putUpdate(&p.out, entry.Wire())
	case p.cursor.Owe(entry):
		p.out.count.Accepted++
		p.out.count.Dropped.Replaced++
	default:
		p.chargeCursor()
	}
}

// chargeCursor tells the budget of the cursor's size. A follower that is disconnected for
// it loses nothing: it comes back for a snapshot.
func (p *followerPeer) chargeCursor() {
	delta := p.cursor.Size() - p.charged
	p.charged += delta
	if delta <= 0 {
		p.s.budget.release(p.peer, -delta)
	} else if err := p.s.budget.reserve(p.peer, delta); err != nil {
		p.fail(err)
	}
}

func (p *followerPeer) receive(b *block) {
	p.readRequests(b, func(prefix string, subscribe bool) (report bool, err error) {
		if !subscribe {
			p.cancel(prefix)
			p.cursor.Unsubscribe(prefix)
		} else if err = p.subscribe(prefix); err == nil {
			p.cursor.Subscribe(prefix)
		}
		return false, err
	})
	p.flushLater()
}

func (p *followerPeer) owes() bool { return p.cursor.Pending() }

func (p *followerPeer) prepareWrite() { p.refill() }

// gainRoom gives the cursor its share of a queue that waiting callers would keep full.
func (p *followerPeer) gainRoom() { p.refill() }

// refill lets the cursor add to a queue that is at most half full, up to a quarter of it.
func (p *followerPeer) refill() {
	l := &p.out
	if !p.cursor.Pending() || !l.halfEmpty(l.msgs, l.size) {
		return
	}
	maxMsgs, maxSize := l.msgs+l.maxMsgs/4, l.size+min(l.maxSize/4, refillSize)
	p.cursor.Fill(func(wire []byte) bool {
		putUpdate(l, wire)
		return l.msgs < maxMsgs && l.size < maxSize
	})
	p.chargeCursor()
}

func (p *followerPeer) leave() {
	count, owed := &p.out.count, uint64(p.cursor.Owed())
	count.Accepted += owed
	if p.s.phase == closed {
		count.Dropped.Closed += owed
	} else {
		count.Dropped.Disconnected += owed
	}
	p.cursor = lastvalue.NewCursor(nil)
	p.subscriberPeer.leave()
}

// addStats counts the owed updates as queued. The queue counts each once it has it.
func (p *followerPeer) addStats(stats *socket.PeerStats) {
	p.subscriberPeer.addStats(stats)
	stats.Out.Accepted += uint64(p.cursor.Owed())
	stats.Out.Queued += uint64(p.cursor.Owed())
}

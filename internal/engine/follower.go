package engine

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net"

	"github.com/skeinmq/skein/internal/lastvalue"
	"github.com/skeinmq/skein/socket"
)

// Follower is a Subscriber that turns the messages of one Feeder into updates. It is the
// role of a feed's SUB.
//
// Invariant: it has at most one peer, and takes the next only once the application has
// received all of the last one's messages, and the news of its end. So updates are in order
// from one connection to the next.
type Follower struct {
	*Subscriber
	feed   lastvalue.Hello
	mirror *lastvalue.Mirror

	fault   error // why the rest of the peer's messages are not to be applied
	ended   error // why the connection did, until the application is told
	refusal error // why a publisher did not fit, likewise
}

// A feederPeer is the peer of a Follower.
type feederPeer struct {
	*publisherPeer
	follower *Follower
}

// NewFollower returns the SUB socket of a feed.
func NewFollower(cfg socket.Config, feed lastvalue.Hello, limits lastvalue.Limits) *Follower {
	cfg.Overflow = socket.Wait // only the publisher knows what may be left out
	f := &Follower{Subscriber: NewSubscriber(Sub, cfg), feed: feed, mirror: lastvalue.NewMirror(limits)}
	f.role, f.hello = f, string(feed.Marshal())
	return f
}

// Subscribe adds a prefix, unless f has it. It never waits.
func (f *Follower) Subscribe(prefix string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.phase == running && f.mirror.Has(prefix) {
		return nil
	}
	if err := f.subscribe(prefix); err != nil {
		return err
	}
	sent := uint64(math.MaxUint64) // what is unread of an ended connection cannot answer it
	if len(f.publishers) > 0 {
		sent = f.publishers[0].changes.sent
	}
	f.mirror.Subscribe(prefix, sent)
	return nil
}

// Unsubscribe removes a prefix, if f has it.
func (f *Follower) Unsubscribe(prefix string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.unsubscribe(prefix); err != nil || !f.mirror.Has(prefix) {
		return err
	}
	f.mirror.Unsubscribe(prefix)
	return nil
}

// Recv waits for the next update. If that is a Set, it lends the envelope.
func (f *Follower) Recv(ctx context.Context, envelope *Loan) (u lastvalue.Update, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for err = ctx.Err(); err == nil && u.Kind == lastvalue.Nothing; {
		if f.phase == closed {
			return u, net.ErrClosed
		}
		switch u = f.mirror.Next(); {
		case u.Kind != lastvalue.Nothing:
		case !f.inbox.empty():
			u = f.take(envelope)
		case f.ended != nil:
			u = f.takeEnd()
		case f.refusal != nil:
			err, f.refusal = f.refusal, nil
			f.changed.wakeAll()
		default:
			err = f.awaitInput(ctx, &f.inbox.arrivals)
		}
	}
	return u, err
}

// take applies the peer's first message, and returns what there is to tell of it.
func (f *Follower) take(envelope *Loan) (u lastvalue.Update) {
	p := f.inbox.first()
	frames, size := p.peek()
	if f.fault == nil {
		if u, f.fault = f.mirror.Apply(frames); f.fault != nil {
			p.fail(f.fault)
		}
	}
	switch {
	case f.fault != nil:
		p.skip(size)
	case u.Kind == lastvalue.Set:
		p.deliver(Sink{Loan: envelope}, frames[len(frames)-1:], size)
	default:
		clear(frames) // or a huge block would be kept alive
		p.countDelivered(size)
		p.consume(size)
	}
	return u
}

// takeEnd returns the gap that a connection's end makes, and lets the next one be dialled.
func (f *Follower) takeEnd() lastvalue.Update {
	cause := cmp.Or(f.fault, f.ended)
	f.fault, f.ended = nil, nil
	f.changed.wakeAll()
	return lastvalue.Update{Kind: lastvalue.Gap, Cause: fmt.Errorf("%w: %w", lastvalue.ErrDisconnected, cause)}
}

func (f *Follower) vacant() bool { return len(f.peers.all) == 0 && f.ended == nil && f.refusal == nil }

func (f *Follower) join(p *peer) (peerRole, error) {
	if !f.vacant() {
		return nil, fmt.Errorf("%w: a feed's subscriber has one publisher at a time", socket.ErrRejected)
	}
	defer f.inbox.wakeAll() // there may be a refusal or a restart to tell of
	theirs, ok := lastvalue.ParseHello([]byte(p.conn.hello))
	switch ours := f.feed; {
	case !ok:
		f.refusal = fmt.Errorf("%w: %s is a plain %s socket, and not a feed's publisher", socket.ErrIncompatible, p.info.Address, p.info.Type)
	case theirs.Name != ours.Name:
		f.refusal = fmt.Errorf("%w: %s publishes the feed %.255q, and not %q", socket.ErrIncompatible, p.info.Address, theirs.Name, ours.Name)
	case theirs.Codec != ours.Codec:
		f.refusal = fmt.Errorf("%w: %s publishes with the codec %.255q, and not %q", socket.ErrIncompatible, p.info.Address, theirs.Codec, ours.Codec)
	default:
		f.mirror.Connect(theirs.Epoch)
		return &feederPeer{f.addPublisher(p), f}, nil
	}
	return nil, f.refusal
}

func (p *feederPeer) leave() {
	p.publisherPeer.leave()
	p.follower.ended = p.cause
	p.s.inbox.wakeAll()
}

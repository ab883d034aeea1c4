package engine

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net"

	"github.com/skeinmq/skein/internal/lastvalue"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// Follower is a Subscriber that turns the messages of one Feeder into updates. It is the
// role of a feed's SUB.
//
// Invariant: it has at most one peer, and takes the next only once the application has
// received all of the last one's messages, and the news of its end. So updates are in order
// from one connection to the next.
type Follower struct {
	Subscriber
	feed   lastvalue.Hello
	mirror lastvalue.Mirror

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
	f := &Follower{feed: feed, mirror: lastvalue.NewMirror(limits)}
	f.setUp(Sub, cfg, f)
	f.hello = string(feed.Marshal())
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

// A FeedUpdate is an update with, if that is a Set, the envelope of its value. The caller
// must then call Return, once it has read that.
type FeedUpdate struct {
	lastvalue.Update
	Envelope []byte
	Loan
}

// Recv waits for the next update, and puts it in u, which must be zero.
func (f *Follower) Recv(ctx context.Context, u *FeedUpdate) error {
	err := ctx.Err()
	f.mu.Lock()
	for err == nil && u.Kind == lastvalue.Nothing {
		switch {
		case f.phase == closed:
			err = net.ErrClosed
		case f.mirror.Pending():
			f.mirror.Next(&u.Update)
		case !f.inbox.empty():
			f.take(u)
		case f.ended != nil:
			u.Kind, u.Cause = lastvalue.Gap, fmt.Errorf("%w: %w", lastvalue.ErrDisconnected, cmp.Or(f.fault, f.ended))
			f.fault, f.ended = nil, nil
			f.changed.wakeAll() // the next connection may be dialled
		case f.refusal != nil:
			err, f.refusal = f.refusal, nil
			f.changed.wakeAll()
		default:
			err = f.awaitInput(ctx, &f.inbox.arrivals)
		}
	}
	f.mu.Unlock()
	return err
}

// take applies the peer's first message, and sets u if there is anything to tell of it.
func (f *Follower) take(u *FeedUpdate) {
	p := f.inbox.first()
	var room [3][]byte
	frames, size := zmtp.NextMessage(room[:0], p.in.head.bytes())
	if f.fault == nil {
		f.fault = f.mirror.Apply(frames, &u.Update)
	}
	if f.fault != nil {
		p.fail(f.fault)
		p.skip(size)
		return
	}
	if u.Kind == lastvalue.Set {
		u.Envelope = frames[len(frames)-1]
		p.lend(&u.Loan, nil)
	}
	p.countDelivered(size)
	p.consume(size)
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

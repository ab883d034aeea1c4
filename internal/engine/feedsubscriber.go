package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"

	"github.com/skeinmq/skein/internal/lastvalue"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// FeedSubscriber is a Subscriber that turns the messages of one FeedPublisher into updates. It
// is the role of a feed's SUB.
//
// Invariant: the socket has at most one peer. It takes the next peer only once the application
// has received all the messages of the last one, and the Gap that reports its end. So updates
// stay in order from one connection to the next.
type FeedSubscriber struct {
	Subscriber
	feed   lastvalue.Hello
	mirror lastvalue.Mirror

	fault   error // why the rest of the peer's messages are not to be applied
	ended   error // why the connection ended, until the application is told
	refusal error // why a publisher was incompatible or refused f, until the application is told
}

// A feedPublisherPeer is a peer of a FeedSubscriber.
type feedPublisherPeer struct {
	*publisherPeer
	feedSubscriber *FeedSubscriber
	reported       uint64 // the count in the last receipt
}

// NewFeedSubscriber returns the SUB socket of a feed.
func NewFeedSubscriber(cfg socket.Config, feed lastvalue.Hello, limits lastvalue.Limits) *FeedSubscriber {
	cfg.Overflow = socket.Wait // only the publisher knows what may be left out
	f := &FeedSubscriber{feed: feed, mirror: lastvalue.NewMirror(limits)}
	f.setUp(Sub, cfg, f)
	f.hello = string(feed.Marshal())
	return f
}

// Subscribe adds a prefix, unless f has it. It never waits.
func (f *FeedSubscriber) Subscribe(prefix string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.phase == running && f.mirror.Has(prefix) {
		return nil
	}
	before := f.requests()
	if err := f.subscribe(prefix); err != nil {
		return err
	}
	f.mirror.Subscribe(prefix, before)
	f.noteMerge(before)
	return nil
}

// Unsubscribe removes a prefix, if f has it.
func (f *FeedSubscriber) Unsubscribe(prefix string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.requests()
	if err := f.unsubscribe(prefix); err != nil || !f.mirror.Has(prefix) {
		return err
	}
	f.noteMerge(before)
	f.mirror.Unsubscribe(prefix, f.yieldLock)
	return nil
}

// requests returns how many subscriptions and cancellations the publisher has been sent, or is
// about to be sent. With no open connection it returns the largest number, so that a snapshot
// which is still unread is not mistaken for the answer to a new subscription.
func (f *FeedSubscriber) requests() uint64 {
	if len(f.publishers) == 0 || f.publishers[0].state != peerOpen {
		return math.MaxUint64
	}
	log := &f.publishers[0].changes
	return log.sent + uint64(len(log.changes))
}

// noteMerge tells the mirror if the latest request made the change log compact itself. The
// argument is what requests returned before that request.
func (f *FeedSubscriber) noteMerge(before uint64) {
	if before != math.MaxUint64 && f.requests() <= before {
		f.mirror.Renumber(f.publishers[0].changes.sent)
	}
}

// A FeedUpdate is an update. If the update is a Set, it also has the envelope of the value,
// and the caller must call Return once it has read that envelope.
type FeedUpdate struct {
	lastvalue.Update
	Envelope []byte
	Loan
}

// Recv waits for the next update, and puts it in u, which must be zero.
func (f *FeedSubscriber) Recv(ctx context.Context, u *FeedUpdate) error {
	err := f.cfgErr
	if err == nil {
		err = ctx.Err()
	}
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
			err = f.explain(f.awaitInput(ctx, &f.inbox.arrivals))
		}
	}
	if f.mirror.Pending() || !f.inbox.empty() || f.ended != nil {
		f.inbox.arrivals.wake(1) // one message can make updates for several callers
	}
	f.mu.Unlock()
	return err
}

// explain adds to the error of a wait a hint about a forgotten Connect or Subscribe. The error
// may be nil.
func (f *FeedSubscriber) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case len(f.endpoints.all) == 0:
		return fmt.Errorf("%w, and the subscriber has no endpoint: call Connect", err)
	case f.topics.Empty():
		return fmt.Errorf("%w, and the subscriber has no prefix: call Subscribe", err)
	}
	return err
}

// take applies the peer's first message, and sets u if that yields an update.
func (f *FeedSubscriber) take(u *FeedUpdate) {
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
	if f.feed.MaxLag > 0 {
		p.flushLater() // a receipt may be due
	}
}

func (f *FeedSubscriber) wantsPeer() bool {
	return len(f.peers.all) == 0 && f.ended == nil && f.refusal == nil
}

var errOnePublisher = errors.New("a feed's subscriber has one publisher at a time")

func (f *FeedSubscriber) join(p *peer) (peerRole, error) {
	theirs, ok := lastvalue.ParseHello([]byte(p.conn.hello))
	switch ours := f.feed; {
	case !f.wantsPeer():
		return nil, errOnePublisher
	case !ok:
		return nil, fmt.Errorf("%w: %s is a plain %s socket, and not a feed's publisher", socket.ErrIncompatible, p.info.Address, p.info.Type)
	case theirs.Name != ours.Name:
		return nil, fmt.Errorf("%w: %s publishes the feed %.255q, and not %q", socket.ErrIncompatible, p.info.Address, theirs.Name, ours.Name)
	case theirs.Codec != ours.Codec:
		return nil, fmt.Errorf("%w: %s publishes with the codec %.255q, and not %q", socket.ErrIncompatible, p.info.Address, theirs.Codec, ours.Codec)
	}
	f.mirror.Connect(theirs.Epoch)
	f.inbox.wakeAll() // there may be a restart to report
	return &feedPublisherPeer{publisherPeer: f.addPublisher(p), feedSubscriber: f}, nil
}

// failed keeps, for Recv to return, the failures that dialling again is unlikely to cure.
func (f *FeedSubscriber) failed(err error) {
	if errors.Is(err, socket.ErrIncompatible) || errors.Is(err, socket.ErrRejected) {
		f.refusal = err
		f.inbox.wakeAll()
	}
}

func (p *feedPublisherPeer) receiptDue() bool {
	return lastvalue.ReceiptDue(p.feedSubscriber.feed.MaxLag, p.in.count.Delivered-p.reported)
}

func (p *feedPublisherPeer) hasPending() bool { return p.publisherPeer.hasPending() || p.receiptDue() }

func (p *feedPublisherPeer) prepareWrite() {
	p.publisherPeer.prepareWrite()
	if p.receiptDue() {
		p.reported = p.in.count.Delivered
		p.control = zmtp.AppendMessage(p.control, [][]byte{lastvalue.Receipt(p.reported)})
	}
}

func (p *feedPublisherPeer) leave() {
	p.publisherPeer.leave()
	p.feedSubscriber.ended = p.cause
	p.s.inbox.wakeAll()
}

package engine

import (
	"context"
	"fmt"
	"iter"
	"net"
	"runtime"
	"slices"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// subscriptionCost is the memory of a subscription, beside two copies of its prefix.
const subscriptionCost = 256

// Publisher gives each message to every peer that has subscribed to a prefix
// of its first frame. It is the role of PUB and XPUB.
type Publisher struct {
	*Socket
	topics  trie[[]*peer]
	matched []*peer // scratch
	matches uint64  // numbers each match, to find a peer that it meets twice
}

// peerTopics is what a Publisher keeps for each peer. These are sets, not
// counts: a subscriber repeats its subscriptions, but cancels only once.
type peerTopics struct {
	granted   map[string]struct{} // what it is sent
	asked     map[string]struct{} // what it asked for, under ReportManual
	lastMatch uint64
}

// NewPublisher returns a PUB or XPUB socket.
func NewPublisher(kind Kind, cfg socket.Config) *Publisher {
	u := &Publisher{Socket: New(kind, cfg)}
	u.role = u
	return u
}

// Send queues a message for each subscriber. Its topic must be one of its Frames.
func (u *Publisher) Send(ctx context.Context, m *Message) error {
	return u.sendWhen(ctx, m, func(size int, encoded *block) (bool, error) {
		return u.distribute(u.match(m.Frames[0]), m, size, encoded), nil
	})
}

// match returns the peers that topic is for, until the lock is released.
func (u *Publisher) match(topic []byte) []*peer {
	u.matches++
	matched := u.matched[:0]
	for node := &u.topics; node != nil; node, topic = node.step(topic) {
		for _, p := range node.value {
			if p.topics.lastMatch != u.matches && p.state == peerOpen {
				p.topics.lastMatch = u.matches
				matched = append(matched, p)
			}
		}
	}
	u.matched = matched
	return matched
}

// distribute queues a message for all of peers or, if it must wait for one,
// for none. Like flush, it may release the lock.
func (s *Socket) distribute(peers []*peer, m *Message, size int, encoded *block) bool {
	for _, p := range peers {
		if p.out.blocks() {
			return false
		}
	}
	switch len(peers) {
	case 0:
		s.dropUnaddressed()
	case 1:
		peers[0].out.put(m, size, encoded)
		peers[0].flush()
	default:
		for _, p := range peers {
			p.out.put(m, size, encoded)
			p.flushLater()
		}
	}
	return true
}

// WaitSubscriber waits until a message on topic would reach a peer.
func (u *Publisher) WaitSubscriber(ctx context.Context, topic string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.await(ctx, func() bool { return len(u.match([]byte(topic))) > 0 })
}

// Grant starts or stops sending a prefix to a peer, whatever that asked for.
func (u *Publisher) Grant(info *socket.Peer, prefix string, subscribe bool) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch p := u.peers[info]; {
	case u.phase == closed:
		return net.ErrClosed
	case p == nil || p.state >= peerMute:
		return socket.ErrUnknownPeer
	case subscribe:
		return u.subscribe(p, prefix)
	default:
		u.cancel(p, prefix)
		return nil
	}
}

func (u *Publisher) manual() bool { return u.kind == XPub && u.cfg.Report == socket.ReportManual }

func (u *Publisher) join(p *peer) error {
	p.topics = &peerTopics{granted: make(map[string]struct{})}
	if u.manual() {
		p.topics.asked = make(map[string]struct{})
	}
	if u.kind == XPub && u.cfg.Welcome != "" {
		p.out.putWire(zmtp.AppendMessage(nil, [][]byte{[]byte(u.cfg.Welcome)}))
	}
	return nil
}

func (u *Publisher) receive(p *peer, b *block) {
	defer b.release()
	var err error
	for wire := range b.messages {
		u.frames, _ = zmtp.NextMessage(u.frames[:0], wire)
		report := false
		switch prefix, subscribe, ok := zmtp.ParseSubscription(u.frames); {
		case ok && err == nil:
			report, err = u.apply(p, string(prefix), subscribe)
			report = report && err == nil
		case ok: // p is on its way out, and its subscriptions with it
		case u.kind == XPub:
			report = true
		default:
			p.in.count.Accepted++
			p.in.count.Dropped.Unwanted++
		}
		if report {
			u.pass(p, wire)
		}
	}
	if err != nil {
		p.fail(err)
	}
}

// apply acts on a peer's request, and reports whether to pass it on.
func (u *Publisher) apply(p *peer, prefix string, subscribe bool) (report bool, err error) {
	switch {
	case u.manual() && subscribe:
		_, err = u.add(p, p.topics.asked, prefix)
		return true, err
	case u.manual():
		u.delete(p, p.topics.asked, prefix)
		return true, nil
	case subscribe:
		report = u.kind == XPub && (u.cfg.Report >= socket.ReportSubscribes || u.topics.find(prefix) == nil)
		return report, u.subscribe(p, prefix)
	default:
		u.cancel(p, prefix)
		return u.kind == XPub && (u.cfg.Report == socket.ReportAll || u.topics.find(prefix) == nil), nil
	}
}

// pass queues one message for an XPUB's application.
func (u *Publisher) pass(p *peer, wire []byte) {
	before := p.in.msgs
	u.Socket.receive(p, blockOf(wire, 1))
	if p.in.msgs > before {
		u.inbox.push(p)
	}
}

func (u *Publisher) subscribe(p *peer, prefix string) error {
	added, err := u.add(p, p.topics.granted, prefix)
	if added {
		node := u.topics.insert(prefix)
		node.value = append(node.value, p)
		u.wakeAll(&u.changed)
	}
	return err
}

func (u *Publisher) cancel(p *peer, prefix string) {
	if !u.delete(p, p.topics.granted, prefix) {
		return
	}
	node := u.topics.find(prefix)
	i := slices.Index(node.value, p)
	if node.value = slices.Delete(node.value, i, i+1); len(node.value) == 0 {
		u.topics.remove(prefix)
	}
	u.wakeAll(&u.room) // p may be the peer that a sender waits for
}

// add puts prefix in one of p's sets, within the limits, and reports whether
// it is new there.
func (u *Publisher) add(p *peer, set map[string]struct{}, prefix string) (bool, error) {
	if _, ok := set[prefix]; ok {
		return false, nil
	}
	if len(set) >= u.cfg.MaxSubscriptions {
		return false, fmt.Errorf("%w: the peer has its %d subscriptions of MaxSubscriptions", socket.ErrLimit, u.cfg.MaxSubscriptions)
	}
	if err := checkPrefix(prefix); err != nil {
		return false, err
	}
	if err := u.reserve(p, subscriptionCost+2*len(prefix)); err != nil {
		p.fail(err)
		return false, err
	}
	set[prefix] = struct{}{}
	return true, nil
}

// delete undoes add, and reports whether there was anything to undo.
func (u *Publisher) delete(p *peer, set map[string]struct{}, prefix string) bool {
	_, ok := set[prefix]
	if ok {
		delete(set, prefix)
		u.release(p, subscriptionCost+2*len(prefix))
	}
	return ok
}

// leave cancels what p had subscribed to, as if it had asked. A million
// cancellations take a second, so it lets go of the lock as it works.
func (u *Publisher) leave(p *peer) {
	asked := p.topics.granted
	if u.manual() {
		asked = p.topics.asked
	}
	var wire []byte
	for prefix := range u.slowly(asked) {
		if report, _ := u.apply(p, prefix, false); report && u.phase != closed {
			wire = zmtp.AppendSubscription(wire[:0], prefix, false, true)
			u.pass(p, wire)
		}
	}
	for prefix := range u.slowly(p.topics.granted) {
		u.cancel(p, prefix)
	}
	p.topics = nil
	clear(u.matched[:cap(u.matched)])
}

// slowly yields the prefixes of a set that the caller empties, and releases the
// lock after every so many.
func (u *Publisher) slowly(set map[string]struct{}) iter.Seq[string] {
	return func(yield func(string) bool) {
		for prefix := range set {
			if !yield(prefix) {
				return
			}
			if len(set)%256 == 255 {
				u.mu.Unlock()
				runtime.Gosched()
				u.mu.Lock()
			}
		}
	}
}

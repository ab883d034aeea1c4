package engine

import (
	"context"
	"net"

	"github.com/skeinmq/skein/internal/trie"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// Publisher gives each message to every peer that has subscribed to a prefix
// of its first frame. It is the role of PUB and XPUB.
type Publisher struct {
	Socket
	basicRole
	topics  trie.Trie[[]*subscriberPeer]
	matched []*peer // scratch
	matches uint64  // numbers each call of match, so that it can skip a peer that it has already found
}

// NewPublisher returns a PUB or XPUB socket.
func NewPublisher(kind Kind, cfg socket.Config) *Publisher {
	u := new(Publisher)
	u.setUp(kind, cfg, u)
	// Fair queuing could put the cancellation of a prefix ahead of the subscription
	// that it ends.
	u.inbox.inArrivalOrder = kind == XPub
	return u
}

// Send queues a message for each subscriber. The topic is the first of m.Frames, which must
// not be empty.
func (u *Publisher) Send(ctx context.Context, m *Message) error {
	return u.sendWhen(ctx, m, func(size int, encoded *block) (bool, error) {
		return u.distribute(u.match(m.Frames[0]), m, size, encoded), nil
	})
}

// match returns the peers that topic is for. The result is valid until the lock is released.
func (u *Publisher) match(topic []byte) []*peer {
	u.matches++
	matched := u.matched[:0]
	for node := &u.topics; node != nil; node, topic = node.Step(topic) {
		for _, p := range node.Value {
			if p.lastMatch != u.matches && p.state == peerOpen {
				p.lastMatch = u.matches
				matched = append(matched, p.peer)
			}
		}
	}
	u.matched = matched
	return matched
}

// WaitSubscriber waits until a message on topic would reach a peer.
func (u *Publisher) WaitSubscriber(ctx context.Context, topic string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.await(ctx, func() bool { return len(u.match([]byte(topic))) > 0 })
}

// Grant starts or stops sending a prefix to a peer, whatever the peer has asked for.
func (u *Publisher) Grant(info *socket.Peer, prefix string, subscribe bool) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch p := u.peers.all[info]; {
	case u.phase == closed:
		return net.ErrClosed
	case p == nil || p.state >= peerWriteEnded:
		return socket.ErrUnknownPeer
	case subscribe:
		return p.role.(*subscriberPeer).subscribe(prefix)
	default:
		p.role.(*subscriberPeer).cancel(prefix)
		return nil
	}
}

func (u *Publisher) manual() bool { return u.kind == XPub && u.cfg.Report == socket.ReportManual }

func (u *Publisher) join(p *peer) (peerRole, error) { return u.addSubscriber(p), nil }

func (u *Publisher) addSubscriber(joined *peer) *subscriberPeer {
	p := &subscriberPeer{basicPeer: basicPeer{joined}, publisher: u, granted: make(prefixSet)}
	p.conn.subscriptions = true
	p.in.policy = socket.Wait // a dropped subscription would never be sent again
	if u.manual() {
		p.asked = make(prefixSet)
	}
	if u.kind == XPub && u.cfg.Welcome != "" {
		p.out.putWire(zmtp.AppendMessage(nil, [][]byte{[]byte(u.cfg.Welcome)}))
	}
	return p
}

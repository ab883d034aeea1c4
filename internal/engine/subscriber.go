package engine

import (
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/skeinmq/skein/internal/trie"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// maxPrefixSize bounds a subscription, well within a command's size.
const maxPrefixSize = 32 << 10

func checkPrefix(prefix string) error {
	if len(prefix) > maxPrefixSize {
		return fmt.Errorf("%w: a subscription has %d bytes, and may have %d", socket.ErrLimit, len(prefix), maxPrefixSize)
	}
	return nil
}

// Subscriber keeps a set of prefixes, and sends each change of it to every publisher. It is
// the role of SUB and XSUB.
type Subscriber struct {
	Socket
	basicRole
	topics     trie.Trie[int] // how many times each prefix was subscribed to
	publishers []*publisherPeer
	open       []*peer // scratch
}

// A publisherPeer is a peer of a Subscriber.
type publisherPeer struct {
	basicPeer
	subscriber *Subscriber
	changes    changeLog
}

// NewSubscriber returns a SUB or XSUB socket.
func NewSubscriber(kind Kind, cfg socket.Config) *Subscriber {
	u := new(Subscriber)
	u.setUp(kind, cfg, u)
	if kind == Sub {
		// A message of another topic can come if it was sent before a cancellation arrived, or
		// from a publisher that does not filter.
		u.inbox.filter = &u.topics
	}
	return u
}

// Subscribe adds a subscription to prefix. It never waits.
func (u *Subscriber) Subscribe(prefix string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.subscribe(prefix)
}

func (u *Subscriber) subscribe(prefix string) error {
	if u.phase != running {
		return net.ErrClosed
	}
	if err := checkPrefix(prefix); err != nil {
		return err
	}
	node := u.topics.Insert(prefix)
	node.Value++
	// A second subscription to a prefix is sent too, for an XPUB that reports every
	// subscription.
	u.announce(change{prefix: prefix, subscribe: true, first: node.Value == 1})
	return nil
}

// Unsubscribe takes back one subscription to prefix, if there is one.
func (u *Subscriber) Unsubscribe(prefix string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.unsubscribe(prefix)
}

func (u *Subscriber) unsubscribe(prefix string) error {
	if u.phase != running {
		return net.ErrClosed
	}
	if node := u.topics.Find(prefix); node != nil {
		node.Value--
		if node.Value == 0 {
			u.topics.Remove(prefix)
			u.announce(change{prefix: prefix})
		}
	}
	return nil
}

func (u *Subscriber) announce(c change) {
	for _, p := range u.publishers {
		if p.state == peerOpen {
			p.changes.add(c)
			p.flushLater()
		}
	}
}

// Send takes a subscription in message form, or queues any other message for
// every publisher.
func (u *Subscriber) Send(ctx context.Context, m *Message) error {
	if prefix, subscribe, ok := zmtp.ParseSubscription(m.Frames); ok && m.AppendLast == nil {
		if subscribe {
			return u.Subscribe(string(prefix))
		}
		return u.Unsubscribe(string(prefix))
	}
	return u.sendWhen(ctx, m, func(size int, encoded *block) (bool, error) {
		u.open = u.open[:0]
		for _, p := range u.publishers {
			if p.state == peerOpen {
				u.open = append(u.open, p.peer)
			}
		}
		return u.distribute(u.open, m, size, encoded), nil
	})
}

func (u *Subscriber) join(p *peer) (peerRole, error) { return u.addPublisher(p), nil }

func (u *Subscriber) addPublisher(joined *peer) *publisherPeer {
	p := &publisherPeer{basicPeer: basicPeer{joined}, subscriber: u}
	u.topics.Walk(func(prefix string, _ int) {
		p.changes.add(change{prefix: prefix, subscribe: true, first: true})
	})
	u.publishers = append(u.publishers, p)
	return p
}

func (p *publisherPeer) hasPending() bool { return p.changes.pending() }

func (p *publisherPeer) prepareWrite() {
	if p.changes.pending() {
		p.control = p.changes.appendSome(p.control, p.conn.legacy)
	}
}

func (p *publisherPeer) leave() {
	u := p.subscriber
	u.publishers = slices.DeleteFunc(u.publishers, func(other *publisherPeer) bool { return other == p })
	p.changes = changeLog{}
}

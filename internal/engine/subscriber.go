package engine

import (
	"context"
	"fmt"
	"net"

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

// Subscriber keeps every publisher told of a set of prefixes. It is the role of
// SUB and XSUB.
type Subscriber struct {
	*Socket
	topics trie[int] // how many times each prefix was subscribed to
	open   []*peer   // scratch
}

// NewSubscriber returns a SUB or XSUB socket.
func NewSubscriber(kind Kind, cfg socket.Config) *Subscriber {
	u := &Subscriber{Socket: New(kind, cfg)}
	u.role = u
	if kind == Sub {
		// Other topics come when they cross a cancellation, or from a
		// publisher that does not filter.
		u.filter = &u.topics
	}
	return u
}

// Subscribe adds a subscription to prefix. It never waits.
func (u *Subscriber) Subscribe(prefix string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.phase != running {
		return net.ErrClosed
	}
	if err := checkPrefix(prefix); err != nil {
		return err
	}
	node := u.topics.insert(prefix)
	node.value++
	// A repeat is sent too, for an XPUB that reports every subscription.
	u.announce(change{prefix: prefix, subscribe: true, first: node.value == 1})
	return nil
}

// Unsubscribe takes back one subscription to prefix, if there is one.
func (u *Subscriber) Unsubscribe(prefix string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.phase != running {
		return net.ErrClosed
	}
	if node := u.topics.find(prefix); node != nil {
		if node.value--; node.value == 0 {
			u.topics.remove(prefix)
			u.announce(change{prefix: prefix})
		}
	}
	return nil
}

func (u *Subscriber) announce(c change) {
	for _, p := range u.peers {
		if p.state == peerOpen {
			p.changes.add(c)
			p.flushLater()
		}
	}
}

func (u *Subscriber) join(p *peer) error {
	u.topics.walk(nil, func(prefix string) {
		p.changes.add(change{prefix: prefix, subscribe: true, first: true})
	})
	return nil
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
		for _, p := range u.peers {
			if p.state == peerOpen {
				u.open = append(u.open, p)
			}
		}
		return u.distribute(u.open, m, size, encoded), nil
	})
}

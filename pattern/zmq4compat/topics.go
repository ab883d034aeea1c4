package zmq4compat

import (
	"maps"
	"slices"

	"github.com/go-zeromq/zmq4"

	"github.com/skeinmq/skein/pattern"
)

func publishes(typ zmq4.SocketType) bool  { return typ == zmq4.Pub || typ == zmq4.XPub }
func subscribes(typ zmq4.SocketType) bool { return typ == zmq4.Sub || typ == zmq4.XSub }

type subscriber interface {
	Subscribe(prefix string) error
	Unsubscribe(prefix string) error
}

// A topical is a sock that is also a zmq4.Topics.
type topical struct{ *sock }

// Topics returns, sorted, the subscriptions of a subscriber, or those of a
// publisher's peers.
func (t topical) Topics() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Keys(t.topics))
}

// subscription reads a message that turns a topic on or off.
func subscription(frames [][]byte) (topic string, on, ok bool) {
	if len(frames) != 1 || len(frames[0]) == 0 || frames[0][0] > 1 {
		return "", false, false
	}
	return string(frames[0][1:]), frames[0][0] == 1, true
}

// subscribe keeps subscriptions without counts, as go-zeromq does, where Skein would count
// them. The caller holds the lock.
func (s *sock) subscribe(topic string, on bool) error {
	if _, have := s.topics[topic]; have == on {
		return nil
	}
	if sub, ok := s.inner.(subscriber); ok {
		change := sub.Unsubscribe
		if on {
			change = sub.Subscribe
		}
		if err := change(topic); err != nil {
			return err
		}
	}
	s.record(topic, on)
	return nil
}

func (s *sock) record(topic string, on bool) {
	if on {
		s.topics[topic] = struct{}{}
	} else {
		delete(s.topics, topic)
	}
}

// watchSubscribers keeps a publisher's topics until its context ends.
func (s *sock) watchSubscribers(xpub *pattern.XPub) {
	for {
		msg, err := xpub.Recv(s.ctx)
		if err != nil {
			return
		}
		if topic, on, ok := subscription(msg.Frames); ok {
			s.mu.Lock()
			s.record(topic, on)
			s.mu.Unlock()
		} else if s.typ == zmq4.XPub {
			select {
			case s.upstream <- zmq4.Msg{Frames: msg.Frames}:
			case <-s.ctx.Done():
			}
		}
	}
}
